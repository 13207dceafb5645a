package io.tutti.internal.worker.service;

import io.tutti.internal.proto.Reply;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;

/**
 * Answers commands whose work goes on after gRPC's thread has left them, and bounds their number.
 */
record Chores(Outbox outbox, Executor executor, Quota quota) {
  /** Does the work on this executor, and replies with its result. */
  void run(long id, Supplier<Reply.Builder> work) {
    start(id, () -> CompletableFuture.supplyAsync(work, executor));
  }

  /** Starts work on the calling thread, and replies when it ends. Throws if it cannot start. */
  void start(long id, Supplier<CompletableFuture<Reply.Builder>> starter) {
    quota.take();
    CompletableFuture<Reply.Builder> work;
    try {
      work = starter.get();
    } catch (RuntimeException | Error e) {
      quota.giveBack();
      throw e;
    }
    var _ =
        work.whenComplete(
            (result, thrown) -> {
              // Before the reply, on which the client may send its next command.
              quota.giveBack();
              if (thrown == null) {
                outbox.reply(id, result);
              } else {
                outbox.refuse(id, thrown);
              }
            });
  }
}
