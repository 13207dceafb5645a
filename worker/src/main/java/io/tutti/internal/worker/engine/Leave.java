package io.tutti.internal.worker.engine;

import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.executor.Task;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.link.frame.FrameType;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.concurrent.CompletableFuture;

/**
 * Tells its neighbours that this rank leaves, and waits until their workers have all that it sent:
 * a process that exits sooner would take its last messages with it. Any other member was sent
 * nothing, and learns of the leave when it asks.
 */
final class Leave extends Task {
  /** After a failure only its cause is left to deliver, and a member may be frozen. */
  private static final long AFTER_FAILURE_NANOS = Duration.ofSeconds(1).toNanos();

  /** Completes without the lock. */
  final CompletableFuture<Void> ended = new CompletableFuture<>();

  private final Mailbox mailbox;
  private final Executor executor;
  private final ArrayDeque<Peer> untold = new ArrayDeque<>();
  private final ArrayDeque<Peer> awaited = new ArrayDeque<>();
  private long failedNanos;

  Leave(Mailbox mailbox, Executor executor) {
    super(mailbox.turns);
    this.mailbox = mailbox;
    this.executor = executor;
    untold.addAll(mailbox.members.neighbours());
  }

  @Override
  protected void advance() {
    // A rank that has ended, perhaps on another thread, has no mailbox to hear the answers.
    if (mailbox.isClosed() || (tell() && isSeen())) {
      finish();
    }
  }

  private void finish() {
    executor.finish(this);
    abandon();
  }

  @Override
  protected void abandon() {
    executor.afterUnlock(() -> ended.complete(null));
  }

  /** Returns whether all are told. A backlog of leaves would hold up other groups on the link. */
  private boolean tell() {
    for (Peer peer = untold.peek(); peer != null; peer = untold.peek()) {
      if (peer.isPresent()) {
        if (!executor.hasBudget() || (!mailbox.members.isSmall() && peer.link().hasBacklog())) {
          return false;
        }
        long finished = Math.max(0, mailbox.history.started() - (mailbox.hasFailed() ? 1 : 0));
        peer.link().send(peer.question(FrameType.LEAVE, finished, mailbox.members.mailbox()));
        executor.step(Executor.MESSAGE_COST_BYTES);
        awaited.add(peer);
      }
      untold.remove();
    }
    return true;
  }

  private boolean isSeen() {
    while (!awaited.isEmpty() && awaited.element().sawLeave) {
      awaited.remove();
    }
    return awaited.isEmpty();
  }

  /** Otherwise the links' liveness limit bounds the wait. */
  @Override
  protected long tick(long nowNanos) {
    if (mailbox.hasFailed()) {
      failedNanos = failedNanos == 0 ? nowNanos : failedNanos;
      if (nowNanos - failedNanos > AFTER_FAILURE_NANOS) {
        finish();
      }
    }
    return nowNanos + Executor.TICK_NANOS;
  }
}
