package io.tutti.internal.worker.engine;

import io.tutti.Receipt;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.operation.BoundCall;
import io.tutti.internal.worker.operation.InlineRunner;
import java.lang.ref.Reference;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A call that its caller runs: by the short path if it can, or else as a {@link CallSequence}.
 *
 * <p>A small call spends most of its time following references, so the classes on its path keep
 * what they need in fields of their own.
 */
final class BlockingCall implements PreparedCall {
  private final BoundCall call;
  private final Mailbox mailbox;
  private final CallList calls;
  private final InlineRunner inline;
  private final CallStarter starter;
  private final InFlightLimit limit;
  private final Executor executor;

  /** Made when it is first submitted, or the short path first fails it. */
  private volatile @Nullable Script script;

  BlockingCall(
      BoundCall call,
      Mailbox mailbox,
      InlineRunner inline,
      CallStarter starter,
      InFlightLimit limit,
      Executor executor) {
    this.call = call;
    this.mailbox = mailbox;
    this.inline = inline;
    this.starter = starter;
    this.limit = limit;
    this.executor = executor;
    calls = mailbox.calls;
  }

  @Override
  public @Nullable Receipt run(long timeoutNanos) {
    executor.lock();
    try {
      mailbox.checkUsable();
      limit.checkRoom();
      executor.noteBlockingCall();
      boolean tries =
          call.inlinable && call.isFree() && (!call.isCollective() || calls.holderOfTurn() == null);
      Script general;
      try {
        if (tries && inline.run(call, executor.hasOnly(0))) {
          return inline.receipt(call);
        }
        general = script();
      } catch (RuntimeException | Error e) {
        // Part of the call may have been sent, so no other may follow it.
        mailbox.failOwnRank("aborted the group: " + e);
        throw e;
      }
      return starter.run(general, 1, timeoutNanos, tries);
    } finally {
      executor.unlock();
      // A direct buffer that is collected meanwhile would be freed.
      Reference.reachabilityFence(call);
    }
  }

  @Override
  public CompletableFuture<@Nullable Receipt> submit(long timeoutNanos) {
    return submitWithHeadStart(timeoutNanos, 0);
  }

  @Override
  public CompletableFuture<@Nullable Receipt> submitWithHeadStart(
      long timeoutNanos, long headStartNanos) {
    return starter.submit(script(), 1, timeoutNanos, headStartNanos);
  }

  private Script script() {
    Script made = script;
    if (made == null) {
      script = made = starter.script(true, call);
    }
    return made;
  }
}
