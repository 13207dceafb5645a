package io.tutti.internal.coordinator.state;

import java.util.function.Consumer;
import java.util.function.Function;

/** The answer that one call is owed. The first outcome counts, and later ones are ignored. */
public final class Reply<T> {
  private final Consumer<T> onValue;
  private final Consumer<RuntimeException> onError;
  private Runnable onCancel = () -> {};
  private boolean done;

  public Reply(Consumer<T> onValue, Consumer<RuntimeException> onError) {
    this.onValue = onValue;
    this.onError = onError;
  }

  public void send(T value) {
    if (finish()) {
      onValue.accept(value);
    }
  }

  void fail(RuntimeException error) {
    if (finish()) {
      onError.accept(error);
    }
  }

  /** Ends this call because its request has been sent again. */
  void supersede() {
    fail(new RetryException("the same request has arrived again"));
  }

  /** Notes that the caller no longer waits. */
  void cancel() {
    if (finish()) {
      onCancel.run();
    }
  }

  void onCancel(Runnable action) {
    onCancel = action;
  }

  /** Returns a reply whose value is converted and sent as this one's. */
  <S> Reply<S> from(Function<S, T> conversion) {
    return new Reply<>(value -> send(conversion.apply(value)), this::fail);
  }

  private boolean finish() {
    boolean first = !done;
    done = true;
    return first;
  }
}
