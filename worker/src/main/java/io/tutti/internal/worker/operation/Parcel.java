package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.link.Outflow;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.memory.Block;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A range that is to go to a peer by some {@link Route}, with its header. Reusable. */
final class Parcel {
  /** Up to this size it travels with its header, whatever the link. */
  int inlineBytes;

  /** Whether the call also writes the range. */
  boolean rewritten;

  /** Whether a small one waits for credit, rather than going as an offer. */
  boolean waitsForCredit = true;

  /** The round of a collective that does not end before it is released. */
  int dueRound;

  private final HostCopy hostCopy;
  private final Executor executor;
  private final Outflow outflow;
  private @Nullable Peer peer;
  private boolean isSend;
  private long sequence;
  private long signature;
  private long extent;
  private Block block = Block.NATIVE;
  private long offset;
  private long bytes;

  /** What is offered in the range's place. */
  private @Nullable Replica replica;

  Parcel(HostCopy hostCopy, Executor executor, Consumer<Parcel> onRelease) {
    this.hostCopy = hostCopy;
    this.executor = executor;
    outflow =
        new Outflow(
            () -> {
              dropReplica();
              onRelease.accept(this);
            });
  }

  /** Sets the header, whose words mean what a {@link Message}'s do. */
  void label(Peer to, boolean isSend, long sequence, long signature, long extent) {
    this.peer = to;
    this.isSend = isSend;
    this.sequence = sequence;
    this.signature = signature;
    this.extent = extent;
  }

  void fill(Block block, long offset, long bytes) {
    this.block = block;
    this.offset = offset;
    this.bytes = bytes;
  }

  Peer peer() {
    return requireNonNull(peer);
  }

  /** Returns whether sending it now would leave other groups little room. */
  boolean isWayCrowded() {
    return peer().link().isCrowded();
  }

  boolean isSend() {
    return isSend;
  }

  long bytes() {
    return bytes;
  }

  Block block() {
    return block;
  }

  /** Returns whether the host has the range's bytes by now, and fetches them if not. */
  boolean isAtHand() {
    return needsNoCopy()
        || hostCopy.take(requireNonNull(block.memory()), block.address() + offset, bytes);
  }

  /** Sends the header with the range's bytes, if they are at hand and the link has room. */
  boolean trySend() {
    return needsNoCopy()
        ? trySend(block.base(), block.address() + offset)
        : isAtHand() && trySend(null, hostCopy.address());
  }

  private boolean needsNoCopy() {
    return block.isDirect() || bytes == 0;
  }

  /** The same, with the bytes or a copy of them at this place. */
  boolean trySend(@Nullable MemorySegment base, long payload) {
    boolean sent = peer().trySend(header(FrameType.SEND, FrameType.SHARE), base, payload, bytes);
    if (sent) {
      dropReplica();
      noteSent(bytes);
    }
    return sent;
  }

  /** Sends the header with the range's place. */
  void offer() {
    Frame header = header(FrameType.SEND_OFFER, FrameType.SHARE_OFFER);
    Block copy = replica == null ? null : replica.block();
    outflow.offer(
        peer().link(), header, copy == null ? block : copy, copy == null ? offset : 0, bytes);
    noteSent(0);
  }

  /** Returns whether the range's replica is ready or cannot be had, and makes it if not. */
  boolean takeReplica(Replica.Shelf replicas) {
    if (replica == null) {
      replica = replicas.take(requireNonNull(block.memory()), block.address() + offset, bytes);
    }
    return replica == null || replica.advance();
  }

  private void dropReplica() {
    if (replica != null) {
      replica.release();
      replica = null;
    }
  }

  private void noteSent(long copiedBytes) {
    hostCopy.drop();
    block = Block.NATIVE;
    executor.spend(Executor.MESSAGE_COST_BYTES + copiedBytes);
  }

  private Frame header(FrameType ofSend, FrameType ofCollective) {
    return peer().frame(isSend ? ofSend : ofCollective, sequence, signature, extent);
  }

  /** Returns whether the peer has no more use for the range. */
  boolean isReleased() {
    return outflow.isReleased();
  }

  /** Lets go of the range. An abort must follow. */
  void cancel() {
    outflow.withdraw();
    dropReplica();
    block = Block.NATIVE;
    hostCopy.drop();
    if (peer != null) {
      peer.releaseAnswer();
    }
  }
}
