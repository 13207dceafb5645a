package io.tutti.internal.worker.link;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.code_intelligence.jazzer.api.FuzzedDataProvider;
import com.code_intelligence.jazzer.junit.FuzzTest;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.frame.ProtocolException;
import io.tutti.internal.worker.link.shm.ReusableRing;
import io.tutti.internal.worker.link.shm.RingTransport;
import io.tutti.internal.worker.link.tcp.SocketTransport;
import io.tutti.internal.worker.link.transport.ByteStream;
import io.tutti.internal.worker.link.transport.Landing;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.link.transport.Transport;
import io.tutti.internal.worker.link.transport.Tray;
import io.tutti.internal.worker.memory.Raw;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.SplittableRandom;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Timeout;

/**
 * Any bytes, read as frames. An ordinary run replays the inputs kept in the resources; {@code
 * docs/failures.md} gives the command that looks for new ones.
 */
@Timeout(value = 11, unit = MINUTES)
class FrameFuzzTest {
  private static final int BYTES_MASK = (1 << 20) - 1;
  private static final FrameType[] TYPES = FrameType.values();
  private static final int MOST_FRAMES = 32;
  private static final int MOST_RING_WRITES = 64;
  private static final Pattern REFUSALS = Pattern.compile("too long|unknown frame type|not hold");

  /** Noise, over which each input writes its headers. The longest loan fits. */
  private static final MemorySegment STREAM = Arena.ofAuto().allocate(1 << 20, Long.BYTES);

  /** No power of two, so that chunks straddle its end. */
  private static final MemorySegment WINDOW = Arena.ofAuto().allocate(100_000, Long.BYTES);

  private static ReusableRing ring;

  @BeforeAll
  static void start() throws Exception {
    STREAM.copyFrom(MemorySegment.ofArray(new SplittableRandom(0).longs(1 << 17).toArray()));
    ring = new ReusableRing();
  }

  @AfterAll
  static void stop() {
    ring.close();
  }

  /** However a stream is cut into pieces, it gives the frames and the data that were put in it. */
  @FuzzTest(maxExecutions = 1_000_000, maxDuration = "10m")
  void stream(FuzzedDataProvider data) throws IOException {
    Checker checker = new Checker(data.consumeBoolean(), data.consumeBoolean());
    int[] pieceBits = data.consumeInts(data.consumeInt(0, 16));
    int end = 0;
    boolean malformed = false;
    for (int frames = 0;
        frames < MOST_FRAMES && data.remainingBytes() > 0 && !malformed;
        frames++) {
      int first = data.consumeInt();
      int bytes = first & BYTES_MASK;
      int ordinal = first >>> 20 & 63;
      malformed = ordinal >= TYPES.length || bytes > mostBytes(TYPES[ordinal]);
      int payload = end + Frame.HEADER_BYTES;
      if (payload + (malformed ? 0 : bytes) > STREAM.byteSize()) {
        malformed = false;
        break;
      }
      Raw.putInt(STREAM.address() + end, first);
      end = payload;
      if (!malformed) {
        checker.expect(TYPES[ordinal], STREAM.address() + payload, bytes);
        end += bytes;
      }
    }

    Transport transport = new SocketTransport(new CutStream(end, pieceBits));
    boolean refused = false;
    try {
      while (transport.poll(checker, true)) {
        // The checker sees each frame.
      }
    } catch (ProtocolException e) {
      refused = true;
    } finally {
      transport.close();
    }
    assertEquals(malformed, refused, "refused");
    assertEquals(0, checker.expected.size(), "frames that never came");
  }

  private static int mostBytes(FrameType type) {
    return type == FrameType.LOAN ? Transport.MAX_LOAN_BYTES : Medium.TCP.maxPayloadBytes();
  }

  /** Gives the start of {@link #STREAM} in pieces of the chosen lengths, and then the rest. */
  private static final class CutStream implements ByteStream {
    private final int end;
    private final int[] pieceBits;
    private int position;
    private int reads;

    CutStream(int end, int[] pieceBits) {
      this.end = end;
      this.pieceBits = pieceBits;
    }

    @Override
    public int read(ByteBuffer target) {
      // The top bits choose the length's magnitude, so that short pieces are as likely as long.
      int bits = reads < pieceBits.length ? pieceBits[reads++] : BYTES_MASK;
      int piece = 1 + ((bits & BYTES_MASK) >>> (bits >>> 27));
      int bytes = Math.min(piece, Math.min(target.remaining(), end - position));
      target.put(Raw.view(STREAM.address() + position, bytes));
      position += bytes;
      return bytes;
    }

    @Override
    public void write(ByteBuffer source) {
      throw new AssertionError("reading wrote");
    }

    @Override
    public void write(ByteBuffer[] sources) {
      throw new AssertionError("reading wrote");
    }

    @Override
    public SocketChannel socket() {
      return null;
    }

    @Override
    public void close() {}
  }

  /** Compares what a transport delivers and lands with what lies in {@link #STREAM}. */
  private static final class Checker implements Transport.Sink, Landing {
    final ArrayDeque<Frame> expected = new ArrayDeque<>();

    private final boolean pauses;
    private final boolean wantsData;
    private int windowOffset;

    Checker(boolean pauses, boolean wantsData) {
      this.pauses = pauses;
      this.wantsData = wantsData;
    }

    void expect(FrameType type, long payload, int bytes) {
      if (!type.isBulk() || (wantsData && bytes > 0)) {
        long count = Raw.getLong(payload - Long.BYTES);
        expected.add(new Frame().set(type, 0, 0, 0, 0, count).carrying(payload, bytes));
      }
    }

    @Override
    public boolean deliver(Frame frame) {
      Frame due = expected.remove();
      assertEquals(due.type, frame.type);
      assertEquals(due.count, frame.count);
      assertEquals(due.payloadBytes, frame.payloadBytes);
      assertSameBytes(due.payload, frame.payload, frame.payloadBytes);
      return !pauses;
    }

    @Override
    public Landing landing(long id) {
      return wantsData ? this : null;
    }

    @Override
    public long landingAddress() {
      return WINDOW.address() + windowOffset;
    }

    @Override
    public int room(int arrivingBytes) {
      return Math.min(arrivingBytes, (int) WINDOW.byteSize() - windowOffset);
    }

    @Override
    public void landed(int arrivedBytes) {
      accept(landingAddress(), arrivedBytes);
      windowOffset = (windowOffset + arrivedBytes) % (int) WINDOW.byteSize();
    }

    @Override
    public void accept(long address, int arrivedBytes) {
      Frame due = expected.element();
      assertTrue(due.type.isBulk() && arrivedBytes <= due.payloadBytes, "the data was due");
      assertSameBytes(due.payload, address, arrivedBytes);
      due.carrying(due.payload + arrivedBytes, due.payloadBytes - arrivedBytes);
      if (due.payloadBytes == 0) {
        expected.remove();
      }
    }

    @Override
    public void noteLoan() {}

    private static void assertSameBytes(long expected, long actual, int bytes) {
      assertEquals(
          -1,
          MemorySegment.mismatch(
              Raw.ALL, expected, expected + bytes, Raw.ALL, actual, actual + bytes));
    }
  }

  /** Whatever a peer writes in its ring file, no frame points outside that file or a tray. */
  @FuzzTest(maxExecutions = 1_000_000, maxDuration = "10m")
  void ring(FuzzedDataProvider data) throws IOException, IllegalAccessException {
    RingTransport transport = ring.restart();
    FrameSink sink =
        frame -> {
          assertTrue(ring.holds(frame.payload, frame.payloadBytes));
          Tray tray = transport.keepTray(frame.payload);
          if (tray != null) {
            tray.release();
            return true;
          }
          return transport.tryWrite(frame);
        };
    try {
      for (int writes = 0, slot = 0;
          writes < MOST_RING_WRITES && data.remainingBytes() > 0;
          writes++) {
        // Mostly the next slot's first word, and sometimes the peer's positions.
        long offset = data.consumeBoolean() ? 4096 + 64L * slot++ : 4L * data.consumeInt(0, 127);
        int word = data.consumeInt();
        Raw.putInt(ring.peerFile() + offset, word);
        Raw.putInt(ring.peerFile() + offset + Frame.HEADER_BYTES, word & 3);
        transport.poll(sink, false);
      }
    } catch (ProtocolException e) {
      assertTrue(REFUSALS.matcher(e.getMessage()).find(), e.getMessage());
    }
  }
}
