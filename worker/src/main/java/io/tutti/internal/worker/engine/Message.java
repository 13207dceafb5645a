package io.tutti.internal.worker.engine;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.cuda.Gpu;
import io.tutti.internal.worker.link.Frame;
import io.tutti.internal.worker.link.FrameType;
import io.tutti.internal.worker.link.Inflow;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.Trays.Tray;
import io.tutti.internal.worker.memory.Raw;
import org.jspecify.annotations.Nullable;

/** A peer's payload or offer, from its arrival until it has been used. Pooled. */
final class Message {
  long sequence;
  long signature;
  long count;
  long bytes;
  @Nullable Message nextFree;

  private final Machinery machinery;
  private final Inflow inflow = new Inflow();
  private @Nullable Peer from;
  private boolean isSend;
  private boolean offered;

  /** Whether the payload still lies in the transport, which saves a copy if it is used at once. */
  private boolean borrowed;

  private @Nullable Tray tray;
  private long payload;
  private long ownedBytes;

  Message(Machinery machinery) {
    this.machinery = machinery;
  }

  void open(Peer sender, Link link, Frame frame) {
    from = sender;
    sequence = frame.sequence;
    signature = frame.signature;
    count = frame.count;
    isSend = frame.type == FrameType.SEND || frame.type == FrameType.SEND_OFFER;
    offered = frame.type == FrameType.SHARE_OFFER || frame.type == FrameType.SEND_OFFER;
    payload = frame.payload;
    bytes = offered ? inflow.open(link, frame) : frame.payloadBytes;
    if (!offered) {
      sender.credit(isSend).hold(bytes, link.medium());
    }
    // A send may wait any time for its receive, so it is copied aside and its tray stays in use.
    tray = frame.type == FrameType.SHARE ? link.keepTray(frame) : null;
    borrowed = !offered && tray == null;
  }

  Peer from() {
    return requireNonNull(from);
  }

  /** Returns whether it belongs to the collective with this number and fingerprint. */
  boolean isFor(long callSequence, long callSignature, long callCount) {
    return sequence == callSequence && signature == callSignature && count == callCount;
  }

  /** Copies the payload if the transport, which is about to reuse its place, still has it. */
  void detach() {
    if (borrowed) {
      long source = payload;
      own(bytes);
      Raw.copy(source, payload, bytes);
      borrowed = false;
    }
  }

  private void own(long size) {
    ownedBytes = Math.max(1, size);
    payload = machinery.pool.take(ownedBytes);
  }

  /** Returns whether its bytes stayed with the sender, rather than came with its header. */
  boolean isOffer() {
    return offered;
  }

  /** Returns whether its payload is on a tray, which may be overwritten once it has been read. */
  boolean isOnTray() {
    return tray != null;
  }

  /** Keeps its tray, which holds the answer by now, for the next offer to its sender. */
  void keepAnswer() {
    from().answerTray = tray;
    tray = null;
  }

  /** Returns whether the bytes must be pulled, by one of the next two methods. */
  boolean needsPulling() {
    return offered && !inflow.isReachable();
  }

  /** Returns the GPU that {@link #address} refers to, or null for the host. */
  @Nullable Gpu gpu() {
    return offered ? (Gpu) inflow.device() : null;
  }

  void pullInto(long target) {
    inflow.pullInto(target, bytes);
  }

  void pullThroughWindow(long windowBytes) {
    own(Math.min(bytes, windowBytes));
    inflow.pullInto(payload, ownedBytes);
  }

  /** Returns how many bytes from this position on can be read now, at {@link #address}. */
  long readable(long position) {
    return offered ? inflow.readable(position) : bytes - position;
  }

  long address(long position) {
    return offered ? inflow.address(position) : payload + position;
  }

  void consumed(long position) {
    if (offered) {
      inflow.consumed(position);
    }
  }

  boolean isIntact() {
    return !offered || inflow.isIntact();
  }

  /** Releases the offer or returns the credit, after all has been read. */
  void finish() {
    Peer sender = from();
    Link link = sender.link();
    machinery.meters.received(link.medium(), bytes);
    if (offered) {
      inflow.finish();
    } else {
      sender.credit(isSend).letGo(bytes);
      sender.returnCredit(isSend, bytes);
    }
    discard();
  }

  void discard() {
    inflow.close();
    if (ownedBytes > 0) {
      machinery.pool.give(payload, ownedBytes);
      ownedBytes = 0;
    }
    if (tray != null) {
      tray.release();
      tray = null;
    }
    borrowed = false;
    from = null;
    machinery.recycle(this);
  }
}
