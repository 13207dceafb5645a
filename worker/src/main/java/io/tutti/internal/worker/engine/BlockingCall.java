package io.tutti.internal.worker.engine;

import io.tutti.Receipt;
import io.tutti.internal.spi.PreparedCall;
import org.jspecify.annotations.Nullable;

/**
 * A call that its caller runs: by {@link Express} if it can, or else as a {@link Program}.
 *
 * <p>A small call spends most of its time following references, so the classes on its path keep
 * what they need in fields of their own.
 */
final class BlockingCall implements PreparedCall {
  private final Group group;
  private final Rank owner;
  private final Executor executor;
  private final Express express;
  private final ReadyCall call;
  private final ReadyCall[] script;

  BlockingCall(Group group, ReadyCall call) {
    this.group = group;
    this.call = call;
    owner = group.owner;
    executor = group.machinery.executor();
    express = group.express;
    script = new ReadyCall[] {call};
  }

  @Override
  public @Nullable Receipt run(long timeoutNanos) {
    executor.lock();
    try {
      group.checkUsable();
      owner.checkRoom();
      call.checkOpen();
      executor.noteBlockingCall();
      Program program;
      try {
        if (call.express && runExpress()) {
          return express.receipt(call);
        }
        program = group.takeProgram();
      } catch (RuntimeException | Error e) {
        // Part of the call may have been sent, so no other may follow it.
        group.failOwnRank("aborted the group: " + e);
        throw e;
      }
      return program.run(script, 1, timeoutNanos);
    } finally {
      executor.unlock();
    }
  }

  private boolean runExpress() {
    boolean hasTurn = call.routine == null || group.turns.isEmpty();
    return hasTurn && express.run(call, executor.hasOnly(0));
  }
}
