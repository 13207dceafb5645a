package io.tutti.internal.worker.group;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.link.Inflow;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.transport.Tray;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Importer;
import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.meter.DataPath;
import io.tutti.internal.worker.meter.Meters;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** A peer's payload or offer, from its arrival until it has been used. Pooled. */
public final class Message {
  /** Keeps a worker's messages for reuse, but not all of a burst's. */
  public static final class Recycler {
    private static final int MOST_KEPT = 4096;

    private final ArrayDeque<Message> kept = new ArrayDeque<>();
    private final Pool pool;
    private final Meters meters;

    public Recycler(Pool pool, Meters meters) {
      this.pool = pool;
      this.meters = meters;
    }

    /** Returns the message in a frame, which may borrow the payload until {@link #detach}. */
    public Message open(Peer sender, Link link, Frame frame) {
      Message message = kept.isEmpty() ? new Message(this) : kept.removeLast();
      message.open(sender, link, frame);
      return message;
    }
  }

  /** A collective's number, or a send's tag. */
  public long sequence;

  /** A collective's signature, or the ordinal of a send's type. */
  public long signature;

  public long extent;
  public long bytes;

  /** The next from the same peer, in an {@link Inbox}. */
  @Nullable Message next;

  private final Recycler recycler;
  private final Inflow inflow = new Inflow();
  private @Nullable Peer from;
  private boolean isSend;
  private boolean offered;
  private boolean forDevice;

  /** Whether the payload still lies in the transport, which saves a copy if it is used at once. */
  private boolean borrowed;

  private @Nullable Tray tray;
  private long payload;
  private long ownedBytes;

  private Message(Recycler recycler) {
    this.recycler = recycler;
  }

  private void open(Peer sender, Link link, Frame frame) {
    from = sender;
    forDevice = false;
    sequence = frame.sequence;
    signature = frame.signature;
    extent = frame.count;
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

  public Peer from() {
    return requireNonNull(from);
  }

  public boolean isSend() {
    return isSend;
  }

  /** Returns whether it belongs to the collective with this number and fingerprint. */
  public boolean isFor(long callSequence, Fingerprint call) {
    return sequence == callSequence && call.agrees(signature, extent);
  }

  /** Copies the payload if the transport, which is about to reuse its place, still has it. */
  public void detach() {
    if (borrowed) {
      long source = payload;
      own(bytes);
      Raw.copy(source, payload, bytes);
      borrowed = false;
    }
  }

  private void own(long size) {
    payload = recycler.pool.take(size);
    ownedBytes = Math.max(1, size);
  }

  /** Returns whether its bytes stayed with the sender, rather than came with its header. */
  public boolean isOffer() {
    return offered;
  }

  /** Returns whether its payload is on a tray, which may be overwritten once it has been read. */
  public boolean isOnTray() {
    return tray != null;
  }

  /** Keeps its tray, which holds the answer by now, for the next offer to its sender. */
  public void keepAnswer() {
    from().answerTray = tray;
    tray = null;
  }

  /**
   * Returns the block that {@link #address} refers to, or null if the bytes can only be pulled, by
   * one of the methods below.
   */
  public @Nullable Block block() {
    return offered ? inflow.block() : Block.NATIVE;
  }

  /** Lets a device read it, and returns whether {@link #block} can say yet if that works. */
  public boolean prepareFor(Importer device) {
    forDevice = true;
    return !offered || inflow.prepareFor(device);
  }

  /** Pulls it through a window that the caller keeps until this has ended. */
  public void pullThrough(long window, long windowBytes) {
    inflow.pullInto(window, windowBytes, null);
  }

  public void pullInto(long target) {
    inflow.pullInto(target, bytes, null);
  }

  /** Takes what is told of data that can be read before it has been copied to the window. */
  public void pullThroughWindow(long windowBytes, Runnable onData) {
    own(Math.min(bytes, windowBytes));
    inflow.pullInto(payload, ownedBytes, onData);
  }

  /** Returns how many bytes from this position on can be read now, at {@link #address}. */
  public long readable(long position) {
    return offered ? inflow.readable(position) : bytes - position;
  }

  public long address(long position) {
    return offered ? inflow.address(position) : payload + position;
  }

  public void consumed(long position) {
    if (offered) {
      inflow.consumed(position);
    }
  }

  public boolean isIntact() {
    return !offered || inflow.isIntact();
  }

  /** Releases the offer or returns the credit, after all has been read. */
  public void finish() {
    Peer sender = from();
    recycler.meters.received(sender.link().medium(), bytes);
    if (offered) {
      recycler.meters.count(path());
      inflow.finish();
    } else {
      sender.credit(isSend).letGo(bytes);
      sender.returnCredit(isSend, bytes);
    }
    discard();
  }

  private DataPath path() {
    if (!inflow.isPulled()) {
      return inflow.isImported() ? DataPath.IPC : DataPath.OFFER;
    }
    return forDevice ? DataPath.STAGED : ownedBytes > 0 ? DataPath.WINDOW : DataPath.RING;
  }

  public void discard() {
    inflow.close();
    if (ownedBytes > 0) {
      recycler.pool.give(payload, ownedBytes);
      ownedBytes = 0;
    }
    if (tray != null) {
      tray.release();
      tray = null;
    }
    borrowed = false;
    from = null;
    if (recycler.kept.size() < Recycler.MOST_KEPT) {
      recycler.kept.add(this);
    }
  }
}
