package io.tutti.internal.worker.link;

import io.tutti.internal.worker.memory.CacheLines;
import io.tutti.internal.worker.memory.Mapping;
import io.tutti.internal.worker.memory.Raw;
import org.jspecify.annotations.Nullable;

/**
 * Two buffers for payloads, which the ends of a link on one host pass back and forth.
 *
 * <p>A frame on a tray hands that tray to its receiver, which sends its own next payload on it. So
 * each side writes to cache lines that it has just read, and they cross between the cores once for
 * each payload. In a ring they cross twice. Only a tray's holder may touch it.
 */
final class Trays {
  /** Fits a piece of an allreduce. */
  static final int BYTES = 256 << 10;

  /** What a tray starts with. Most links never carry more, so the rest is reserved when needed. */
  static final int RESERVED_BYTES = 32 << 10;

  /** How a frame says that it is on no tray, on the one that its sender made, or on the other. */
  static final int NONE = 0;

  private static final int SENDERS = 1;
  private static final int RECEIVERS = 2;

  private static final class Tray {
    final Mapping memory;
    int reservedBytes = RESERVED_BYTES;
    int receivedBytes;

    Tray(Mapping memory) {
      this.memory = memory;
    }
  }

  private final Tray own;
  private final Tray peers;

  /** The tray to send on next, which is the one read last, and the one to follow it. */
  private @Nullable Tray next;

  private @Nullable Tray spare;
  private @Nullable Tray reading;
  private int mostBytes = BYTES;

  Trays(Mapping own, Mapping peers) {
    this.own = new Tray(own);
    this.peers = new Tray(peers);
    next = this.own;
  }

  /** Returns whether this side holds a tray with room for the bytes. */
  boolean canCarry(long bytes) {
    Tray tray = next;
    return tray != null && bytes <= mostBytes && (bytes <= tray.reservedBytes || grow(tray));
  }

  private boolean grow(Tray tray) {
    boolean grown = tray.memory.reserve();
    if (grown) {
      tray.reservedBytes = BYTES;
    } else {
      mostBytes = RESERVED_BYTES;
    }
    return grown;
  }

  /**
   * Copies a payload to a tray, unless it lies there already, and gives that tray up. Returns what
   * the frame must say, which is {@link #NONE} if no tray can carry it.
   */
  int load(long payload, int bytes) {
    Tray tray = next;
    if (tray == null || !canCarry(bytes)) {
      return NONE;
    }
    long address = tray.memory.address();
    if (payload != address) {
      Raw.copy(payload, address, bytes);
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
    Tray tray = name == SENDERS ? peers : own;
    if ((name != SENDERS && name != RECEIVERS) || tray.equals(next) || tray.equals(spare)) {
      throw new ProtocolException("a payload is on a tray that its sender did not hold");
    }
    reading = tray;
    tray.receivedBytes = bytes;
    return tray.memory.address();
  }

  /** Returns whether a payload lies on the open tray, which its reader is free to overwrite. */
  boolean isOpen(long payload) {
    return reading != null && reading.memory.address() == payload;
  }

  /** Takes the tray that is open, if the payload, which is no longer needed, lies on it. */
  void finish(long payload) {
    if (isOpen(payload)) {
      spare = next;
      next = reading;
      reading = null;
    }
  }
}
