package io.tutti.internal.worker.link.frame;

import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.memory.Raw;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * One unit on a link. Mutable and reused, so that the data path allocates nothing; its payload is
 * borrowed, and valid only during the call that passes the frame.
 *
 * <pre>
 *  0  payload bytes (20 bits), type (6 bits), the transport's own stamp (6 bits)
 *  4  source: the sender's rank in the group
 *  8  mailbox: the receiver's end of the group
 * 16  sequence
 * 24  signature
 * 32  count
 * </pre>
 */
public final class Frame {
  public static final int HEADER_BYTES = 40;
  public static final int STAMP_SHIFT = 26;
  private static final int TYPE_SHIFT = 20;
  private static final int TYPE_MASK = (1 << (STAMP_SHIFT - TYPE_SHIFT)) - 1;
  private static final int BYTES_MASK = (1 << TYPE_SHIFT) - 1;

  public FrameType type = FrameType.HEARTBEAT;
  public int source;
  public long mailbox;
  public long sequence;
  public long signature;
  public long count;
  public long payload;
  public int payloadBytes;

  /** The heap segment in which the payload is an offset. Set only while a transport is writing. */
  public @Nullable MemorySegment payloadBase;

  /** Sets the header, and empties the payload. */
  public Frame set(
      FrameType type, int source, long mailbox, long sequence, long signature, long count) {
    this.type = type;
    this.source = source;
    this.mailbox = mailbox;
    this.sequence = sequence;
    this.signature = signature;
    this.count = count;
    return carrying(0, 0);
  }

  public Frame carrying(long address, int bytes) {
    payload = address;
    payloadBytes = bytes;
    return this;
  }

  /** Copies the payload to native memory. */
  public void copyPayloadTo(long target) {
    Raw.copy(payloadBase, payload, null, target, payloadBytes);
  }

  /** Returns a frame that owns its payload, until {@link #free}. */
  public Frame copy(Pool pool) {
    long kept = pool.take(payloadBytes);
    Raw.copy(payload, kept, payloadBytes);
    return new Frame()
        .set(type, source, mailbox, sequence, signature, count)
        .carrying(kept, payloadBytes);
  }

  public void free(Pool pool) {
    pool.give(payload, payloadBytes);
  }

  /** Writes all but the first word, and returns that, for the transport to publish last. */
  public int encode(long address) {
    Raw.putInt(address + 4, source);
    Raw.putLong(address + 8, mailbox);
    Raw.putLong(address + 16, sequence);
    Raw.putLong(address + 24, signature);
    Raw.putLong(address + 32, count);
    return payloadBytes | type.ordinal() << TYPE_SHIFT;
  }

  public static FrameType typeOf(int first) {
    return FrameType.of(first >>> TYPE_SHIFT & TYPE_MASK);
  }

  /** Reads a header whose first word is given, and leaves the payload's address to the caller. */
  public void decode(int first, long address, int maxPayloadBytes) {
    type = typeOf(first);
    payloadBytes = first & BYTES_MASK;
    checkLength(payloadBytes, maxPayloadBytes);
    source = Raw.getInt(address + 4);
    mailbox = Raw.getLong(address + 8);
    sequence = Raw.getLong(address + 16);
    signature = Raw.getLong(address + 24);
    count = Raw.getLong(address + 32);
  }

  public static void checkLength(int payloadBytes, int maxPayloadBytes) {
    if (payloadBytes > maxPayloadBytes) {
      throw new ProtocolException("a payload of " + payloadBytes + " bytes is too long");
    }
  }
}
