package io.tutti.internal.worker.executor;

/** How an event reaches the task that waits for it. */
public interface Waker {
  /** Has the task advanced in a coming pass. */
  void wake();

  /** Advances its current step now, while a link still holds the frame that it needs. */
  void advanceAtOnce();
}
