package io.tutti.internal.client.control;

import java.util.ArrayDeque;
import java.util.Deque;

/** Steps that undo a set-up. They run once, last first, and all of them even if some throw. */
public final class Cleanup implements AutoCloseable {
  private final Deque<Runnable> steps = new ArrayDeque<>();

  public void add(Runnable step) {
    steps.push(step);
  }

  /** Hands the steps to a new owner, once the set-up has succeeded. */
  public Cleanup transfer() {
    Cleanup owner = new Cleanup();
    owner.steps.addAll(steps);
    steps.clear();
    return owner;
  }

  @Override
  public void close() {
    RuntimeException first = null;
    while (!steps.isEmpty()) {
      try {
        steps.pop().run();
      } catch (RuntimeException e) {
        if (first == null) {
          first = e;
        } else if (!first.equals(e)) {
          first.addSuppressed(e);
        }
      }
    }
    if (first != null) {
      throw first;
    }
  }
}
