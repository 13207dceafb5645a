package io.tutti.internal.coordinator.state;

import static io.tutti.internal.proto.Failure.Kind.KIND_BAD_ARGUMENT;
import static io.tutti.internal.proto.Failure.Kind.KIND_CLOSED;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.proto.Failure;
import io.tutti.internal.rpc.FailureException;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/** A rank's process, which retries what gets no answer. */
abstract class SimulatedClient {
  /** One call, sent as often as it takes. */
  private final class Call<T> {
    final BiConsumer<StateMachine, Reply<T>> method;
    final Consumer<T> onValue;
    final Consumer<Failure> onFailure;
    int sendings;
    boolean answered;

    Call(
        BiConsumer<StateMachine, Reply<T>> method,
        Consumer<T> onValue,
        Consumer<Failure> onFailure) {
      this.method = method;
      this.onValue = onValue;
      this.onFailure = onFailure;
    }

    void send() {
      int sending = ++sendings;
      Runnable retry =
          () -> ifCurrent(sending, () -> world.after(50, () -> ifCurrent(sending, this::send)));
      SimulatedWorld.Connection connection = world.connect(retry);
      Reply<T> reply =
          new Reply<>(
              value -> connection.down(() -> end(sending, () -> onValue.accept(value))),
              error ->
                  connection.down(
                      error instanceof FailureException failed
                          ? () -> end(sending, () -> onFailure.accept(failed.failure()))
                          : retry));
      connection.up(coordinator -> coordinator.call(method, reply));
      hangUp = () -> connection.up(coordinator -> coordinator.cancel(reply));
      if (world.fault("call broken", 0.1)) {
        // The request may yet arrive, even after its retry has; any answer to it is lost.
        Runnable cancel = hangUp;
        world.after(
            world.delayMillis(),
            () -> {
              ifCurrent(sending, this::send);
              cancel.run();
            });
      }
    }

    private void end(int sending, Runnable action) {
      ifCurrent(
          sending,
          () -> {
            answered = true;
            action.run();
          });
    }

    private void ifCurrent(int sending, Runnable action) {
      if (sending == sendings && !answered && !isOver()) {
        action.run();
      }
    }
  }

  final SimulatedWorld world;
  final SimulatedWorker worker;
  final Requests requests;
  private Runnable hangUp = () -> {};
  private boolean stopped;

  SimulatedClient(SimulatedWorld world, SimulatedWorker worker) {
    this.world = world;
    this.worker = worker;
    requests = new Requests(world.random.nextLong() | 1);
  }

  /** Tells whether its process has ended. */
  final boolean isOver() {
    return stopped || worker.dead;
  }

  final void attach() {
    worker.attach(requests.rankId);
    worker.onDeath.add(() -> stop("its worker died"));
  }

  void stop(String failure) {
    if (!stopped) {
      stopped = true;
      hangUp.run();
      worker.detach(requests.rankId, failure);
    }
  }

  final <T> void call(
      BiConsumer<StateMachine, Reply<T>> method, Consumer<T> onValue, Consumer<Failure> onFailure) {
    Consumer<Failure> checked =
        failure -> {
          world.note(failure.getKind().name());
          assertThat(failure.getKind())
              .as(failure.getMessage())
              .isNotIn(KIND_BAD_ARGUMENT, KIND_CLOSED);
          assertThat(failure.getMessage()).doesNotContain("internal error");
          onFailure.accept(failure);
        };
    if (!isOver()) {
      new Call<>(method, onValue, checked).send();
    }
  }
}
