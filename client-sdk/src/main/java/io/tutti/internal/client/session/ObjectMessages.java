package io.tutti.internal.client.session;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Receipt;
import io.tutti.TuttiException;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Sends byte arrays whose length the receiver does not know, as one or more pieces with the user's
 * tag. Each piece is a UINT8 message, marked so that no tensor receives it:
 *
 * <pre>
 * | magic | object number | object's length | piece's offset | bytes ...    (four 32-bit words)
 * </pre>
 *
 * <p>A receive takes pieces until one completes an object. Unfinished objects belong to the group,
 * not to a thread, so wildcards and concurrent calls need neither a lock nor a reserved tag.
 */
public final class ObjectMessages {
  /** An object's bytes, or null if its sender could not encode it. */
  @SuppressWarnings("ArrayRecordComponent") // It only carries a result, and is never compared.
  public record Arrival(byte @Nullable [] bytes, int source, int tag) {}

  public static final String MAX_SIZE_VARIABLE = "TUTTI_MAX_OBJECT_SIZE";

  private static final int MAGIC = 0x544f424a;
  private static final int MAGIC_OF_FAILURE = 0x54455252;
  private static final int HEADER_BYTES = 4 * Integer.BYTES;
  private static final int PIECE_BYTES = 1 << 20;
  private static final int PAYLOAD_BYTES = PIECE_BYTES - HEADER_BYTES;

  private record Key(int source, int number) {}

  private static final class Unfinished {
    final byte[] bytes;
    int missing;

    Unfinished(int length) {
      bytes = new byte[length];
      missing = length;
    }
  }

  private final int rank;
  private final GroupScratch scratch;
  private final int maxBytes;
  private final AtomicInteger sent = new AtomicInteger();
  private final Map<Key, Unfinished> unfinished = new HashMap<>();

  ObjectMessages(int rank, GroupScratch scratch, int maxBytes) {
    this.rank = rank;
    this.scratch = scratch;
    this.maxBytes = maxBytes;
  }

  /** Sends an object's bytes, or with null the news that there will be none. */
  public void send(Exchange exchange, byte @Nullable [] encoded, int to, int tag) {
    byte[] bytes = encoded == null ? new byte[0] : encoded;
    int magic = encoded == null ? MAGIC_OF_FAILURE : MAGIC;
    long deadline = System.nanoTime() + exchange.timeoutNanos();
    int number = sent.getAndIncrement();
    int largest = HEADER_BYTES + Math.min(bytes.length, PAYLOAD_BYTES);
    Span staging = scratch.take(Device.cpu(), DType.UINT8, largest);
    try {
      int offset = 0;
      do {
        int count = Math.min(bytes.length - offset, PAYLOAD_BYTES);
        ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES);
        header.putInt(magic).putInt(number).putInt(bytes.length).putInt(offset);
        staging.buffer().write(0, header.flip());
        staging.buffer().writeArray(HEADER_BYTES, bytes, offset, count);
        Span piece =
            new Span(staging.buffer(), DType.UINT8, 0, HEADER_BYTES + count, Shapes.OBJECT);
        exchange.run(new Call(Kind.SEND, piece, null, null, to, tag), remaining(deadline));
        offset += count;
      } while (offset < bytes.length);
    } finally {
      scratch.giveBack(staging);
    }
  }

  public Arrival receive(Exchange exchange, int from, int tag) {
    long deadline = System.nanoTime() + exchange.timeoutNanos();
    Span staging = scratch.take(Device.cpu(), DType.UINT8, PIECE_BYTES);
    try {
      Call call = new Call(Kind.RECV, null, staging.withShape(Shapes.OBJECT), null, from, tag);
      while (true) {
        Receipt receipt = Objects.requireNonNull(exchange.run(call, remaining(deadline)));
        Arrival whole = accept(exchange, staging, receipt);
        if (whole != null) {
          return whole;
        }
      }
    } finally {
      scratch.giveBack(staging);
    }
  }

  /** Files one piece, and returns its object if that is now whole. */
  private synchronized @Nullable Arrival accept(Exchange exchange, Span piece, Receipt receipt) {
    ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES);
    piece.buffer().read(0, header);
    header.flip();
    int count = (int) receipt.count() - HEADER_BYTES;
    int magic = header.getInt();
    if (magic == MAGIC_OF_FAILURE && count == 0) {
      return new Arrival(null, receipt.source(), receipt.tag());
    }
    Key key = new Key(receipt.source(), header.getInt());
    int length = header.getInt();
    int offset = header.getInt();
    Unfinished object = unfinished.get(key);
    if (magic != MAGIC
        || (count | length | offset) < 0
        || count > length - offset
        || (object != null && object.bytes.length != length)) {
      throw exchange.mismatch(
          "rank %s receives an object, but rank %s sent a malformed one (%s bytes, tag %s)"
              .formatted(rank, receipt.source(), receipt.count(), receipt.tag()));
    }
    if (length > maxBytes) {
      // The sender has not agreed: the rest would block it, and confuse the next receive.
      throw tooLarge(receipt.source(), length, maxBytes);
    }
    if (object == null) {
      object = new Unfinished(length);
      unfinished.put(key, object);
    }
    piece.buffer().readArray(HEADER_BYTES, object.bytes, offset, count);
    object.missing -= count;
    if (object.missing > 0) {
      return null;
    }
    unfinished.remove(key);
    return new Arrival(object.bytes, receipt.source(), receipt.tag());
  }

  /** Returns the refusal of an object that is past the limit. */
  public static TuttiException tooLarge(int rank, long bytes, long limitBytes) {
    return new TuttiException(
        "the object from or for rank %s has %s bytes, over the limit of %s: raise %s on every rank"
            .formatted(rank, bytes, limitBytes, MAX_SIZE_VARIABLE));
  }

  private static long remaining(long deadline) {
    return Math.max(1, deadline - System.nanoTime());
  }
}
