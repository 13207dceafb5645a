package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.link.Outflow;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Memory;
import org.jspecify.annotations.Nullable;

/** A range that is to go to a peer by some {@link Route}, with its header. Reusable. */
final class Parcel {
  /** Up to this size it travels with its header, whatever the link. */
  int inlineBytes;

  /** Whether the call also writes the range. */
  boolean rewritten;

  /** Whether a small one waits for credit, rather than going as an offer. */
  boolean waitsForCredit = true;

  private final HostCopy hostCopy;
  private final Executor executor;
  private final Outflow outflow;
  private @Nullable Peer peer;
  private boolean isSend;
  private long sequence;
  private long signature;
  private long extent;
  private @Nullable Block block;
  private long offset;
  private long bytes;

  Parcel(HostCopy hostCopy, Executor executor, Runnable onRelease) {
    this.hostCopy = hostCopy;
    this.executor = executor;
    outflow = new Outflow(onRelease);
  }

  /** Sets the header, whose words mean what a {@link Message}'s do. */
  void label(Peer to, boolean isSend, long sequence, long signature, long extent) {
    this.peer = to;
    this.isSend = isSend;
    this.sequence = sequence;
    this.signature = signature;
    this.extent = extent;
  }

  /** Sets the range. An empty one needs no block. */
  void fill(@Nullable Block block, long offset, long bytes) {
    this.block = block;
    this.offset = offset;
    this.bytes = bytes;
  }

  Peer peer() {
    return requireNonNull(peer);
  }

  boolean isSend() {
    return isSend;
  }

  long bytes() {
    return bytes;
  }

  @Nullable Memory memory() {
    return block == null || bytes == 0 ? null : block.memory();
  }

  long address() {
    return block == null ? 0 : block.address() + offset;
  }

  /** Returns whether the host can read the range by now, at {@link #hostAddress}. */
  boolean bringToHost() {
    Memory memory = memory();
    if (memory == null || hostCopy.take(memory, address(), bytes)) {
      return true;
    }
    // Nothing announces the copy's end, so this keeps the executor polling.
    executor.step(0);
    return false;
  }

  long hostAddress() {
    return memory() == null ? address() : hostCopy.address();
  }

  /** Sends the header with the range's bytes, which lie at this address on the host. */
  boolean trySendPayload(long payload) {
    boolean sent = peer().trySend(header(FrameType.SEND, FrameType.SHARE), payload, bytes);
    if (sent) {
      hostCopy.drop();
      executor.spend(Executor.MESSAGE_COST_BYTES + bytes);
    }
    return sent;
  }

  /** Sends the header with the range's place. */
  void offer() {
    hostCopy.drop();
    Frame header = header(FrameType.SEND_OFFER, FrameType.SHARE_OFFER);
    outflow.offer(peer().link(), header, requireNonNull(block), offset, bytes);
    executor.spend(Executor.MESSAGE_COST_BYTES);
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
    if (!isReleased() && block != null && block.memory() == null) {
      block.region().noteOfferWithdrawn();
    }
    outflow.release();
    hostCopy.drop();
    if (peer != null) {
      peer.releaseAnswer();
    }
  }
}
