package io.tutti.internal.client.control;

import io.tutti.internal.proto.Failure;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Waits that one failure ends together. Unlike the dependents of a long-lived future, those that
 * are over leave nothing behind.
 */
public final class PendingWaits {
  private final Map<Object, CompletableFuture<Failure>> current = new ConcurrentHashMap<>();
  private final AtomicReference<@Nullable Failure> cause = new AtomicReference<>();

  /** Runs a wait, giving it a future that completes if it must stop. */
  <T> T during(Function<CompletableFuture<Failure>, T> wait) {
    CompletableFuture<Failure> stop = new CompletableFuture<>();
    Object ticket = new Object();
    current.put(ticket, stop);
    try {
      Failure earlier = cause.get();
      if (earlier != null) {
        stop.complete(earlier);
      }
      return wait.apply(stop);
    } finally {
      current.remove(ticket);
    }
  }

  /** Stops every wait, now and from now on. The first cause is kept. Never blocks. */
  public void end(Failure failure) {
    if (cause.compareAndSet(null, failure)) {
      current.values().forEach(stop -> stop.complete(failure));
    }
  }
}
