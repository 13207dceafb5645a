package io.tutti.internal.worker.link.shm;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.ProtocolException;
import io.tutti.internal.worker.link.transport.Tray;
import io.tutti.internal.worker.memory.CacheLines;
import io.tutti.internal.worker.memory.Mapping;
import io.tutti.internal.worker.memory.Raw;
import org.jspecify.annotations.Nullable;

/**
 * Two buffers for payloads, called trays, which the ends of a link on one host pass back and forth.
 *
 * <p>A frame on a tray hands that tray to its receiver, which sends its own next payload on it. So
 * each side writes to cache lines that it has just read, and they cross between the cores once for
 * each payload. In a ring they cross twice. Only a tray's holder may touch it.
 */
public final class SwapBuffers {
  /** What a tray starts with. Most links never carry more, so the rest is reserved when needed. */
  static final int RESERVED_BYTES = 32 << 10;

  /** How a frame says that it is on no tray, on the one that its sender made, or on the other. */
  static final int NONE = 0;

  private static final int SENDERS = 1;
  private static final int RECEIVERS = 2;

  private final class MappedTray implements Tray {
    private final Mapping memory;
    private int reservedBytes = RESERVED_BYTES;
    private int receivedBytes;
    private boolean kept;

    private MappedTray(Mapping memory) {
      this.memory = memory;
    }

    @Override
    public long address() {
      return memory.address();
    }

    @Override
    public void release() {
      kept = false;
      if (closed) {
        memory.unmap();
      } else {
        spare = next;
        next = this;
      }
    }
  }

  private final MappedTray own;
  private final MappedTray peers;

  /** The tray to send on next, which is the one read last, and the one to follow it. */
  private @Nullable MappedTray next;

  private @Nullable MappedTray spare;

  /** The tray of the frame that is arriving. */
  private @Nullable MappedTray open;

  private int mostBytes = Tray.BYTES;
  private boolean closed;

  /** Takes over both mappings. */
  SwapBuffers(Mapping own, Mapping peers) {
    this.own = new MappedTray(own);
    this.peers = new MappedTray(peers);
    next = this.own;
  }

  /** Returns whether this side holds a tray with room for the bytes, and makes room if it must. */
  boolean reserve(long bytes) {
    MappedTray tray = next;
    return tray != null && bytes <= mostBytes && (bytes <= tray.reservedBytes || grow(tray));
  }

  /** Returns whether this side holds no tray, and one that came could be of full length. */
  boolean areAway() {
    return next == null && mostBytes == Tray.BYTES;
  }

  private boolean grow(MappedTray tray) {
    boolean grown = tray.memory.reserve();
    if (grown) {
      tray.reservedBytes = Tray.BYTES;
    } else {
      mostBytes = RESERVED_BYTES;
    }
    return grown;
  }

  /** Puts a payload on a tray and gives that up, if it can. Returns what the frame must say. */
  int load(Frame frame) {
    int bytes = frame.payloadBytes;
    MappedTray tray = next;
    if (tray == null || bytes > tray.reservedBytes) {
      return NONE;
    }
    long address = tray.address();
    if (frame.payload != address || frame.payloadBase != null) {
      frame.copyPayloadTo(address);
    }
    // The peer's next payload may be as long as its last.
    long written = Raw.alignUp(bytes, CacheLines.BYTES);
    CacheLines.handBack(address + written, tray.receivedBytes - written);
    next = spare;
    spare = null;
    return tray.equals(own) ? SENDERS : RECEIVERS;
  }

  /** Returns the address of the payload on the tray that an arriving frame names. */
  long open(int name, int bytes) {
    MappedTray tray = name == SENDERS ? peers : own;
    boolean held = tray.kept || tray.equals(next) || tray.equals(spare);
    if (held || (name != SENDERS && name != RECEIVERS)) {
      throw new ProtocolException("a payload is on a tray that its sender did not hold");
    }
    open = tray;
    tray.receivedBytes = bytes;
    return tray.address();
  }

  /** Returns the open tray for its caller to release, or null unless the payload lies on it. */
  @Nullable Tray keep(long payload) {
    MappedTray tray = open;
    if (tray == null || tray.address() != payload) {
      return null;
    }
    open = null;
    tray.kept = true;
    return tray;
  }

  /** Ends the arriving frame. */
  void skip() {
    if (open != null) {
      open.release();
      open = null;
    }
  }

  void close() {
    closed = true;
    for (MappedTray tray : new MappedTray[] {own, peers}) {
      if (!tray.kept) {
        tray.memory.unmap();
      }
    }
  }
}
