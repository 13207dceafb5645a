package io.tutti.internal.worker.link;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.api.FuzzedDataProvider;
import com.code_intelligence.jazzer.junit.FuzzTest;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.frame.ProtocolException;
import io.tutti.internal.worker.link.shm.LinkFiles;
import io.tutti.internal.worker.link.shm.RingTransport;
import io.tutti.internal.worker.link.shm.SwapBuffers;
import io.tutti.internal.worker.link.tcp.SocketTransport;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.link.transport.Transport;
import io.tutti.internal.worker.link.transport.Tray;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Any bytes, read as frames. An ordinary run replays the inputs kept in the resources; {@code
 * docs/failures.md} gives the command that looks for new ones.
 */
class FrameFuzzTest {
  private static final int BYTES_MASK = (1 << 20) - 1;
  private static final String REFUSED = "refused";

  /** However a stream is cut into pieces, it gives the frames that a plain reading of it does. */
  @FuzzTest(maxDuration = "20s")
  void stream(FuzzedDataProvider data) throws IOException {
    int pieceBytes = 1 << data.consumeInt(0, 17);
    int padding = data.consumeBoolean() ? data.consumeInt(0, 600) * pieceBytes % 600_000 : 0;
    boolean pausing = data.consumeBoolean();
    byte[] given = data.consumeRemainingAsBytes();
    ByteBuffer stream = ByteBuffer.wrap(Arrays.copyOf(given, given.length + padding));
    List<String> expected = readPlainly(stream.duplicate().order(ByteOrder.LITTLE_ENDIAN));

    List<String> frames = new ArrayList<>();
    SimulatedWire sender = new SimulatedWire(pieceBytes);
    Transport transport = new SocketTransport(sender.connect());
    FrameSink sink =
        frame -> {
          frames.add(show(frame.type, frame.count, Raw.view(frame.payload, frame.payloadBytes)));
          return !pausing;
        };
    try {
      do {
        sender.write(stream);
        sender.carry(pieceBytes);
      } while (transport.poll(sink, true));
    } catch (ProtocolException e) {
      frames.add(REFUSED);
    } finally {
      transport.close();
    }
    assertThat(frames).isEqualTo(expected);
  }

  private static List<String> readPlainly(ByteBuffer stream) {
    List<String> frames = new ArrayList<>();
    while (stream.remaining() >= Frame.HEADER_BYTES) {
      int start = stream.position();
      int bytes = stream.getInt(start) & BYTES_MASK;
      int ordinal = stream.getInt(start) >>> 20 & 63;
      boolean loan = ordinal == FrameType.LOAN.ordinal();
      int mostBytes = loan ? Transport.MAX_LOAN_BYTES : Medium.TCP.maxPayloadBytes();
      if (ordinal >= FrameType.values().length || bytes > mostBytes) {
        frames.add(REFUSED);
        break;
      } else if (stream.remaining() < Frame.HEADER_BYTES + bytes) {
        break;
      }
      FrameType type = FrameType.values()[ordinal];
      if (!type.isBulk()) {
        ByteBuffer payload = stream.slice(start + Frame.HEADER_BYTES, bytes);
        frames.add(show(type, stream.getLong(start + 32), payload));
      }
      stream.position(start + Frame.HEADER_BYTES + bytes);
    }
    return frames;
  }

  private static String show(FrameType type, long count, ByteBuffer payload) {
    return type + " " + count + " " + payload.remaining() + " " + payload.hashCode();
  }

  /** Whatever a peer writes in its ring file, no frame points outside that file or a tray. */
  @FuzzTest(maxDuration = "20s")
  void ring(FuzzedDataProvider data) throws IOException {
    long id = Protocol.randomId();
    SharedFolder folder = new SharedFolder(id);
    LinkFiles peerFiles = LinkFiles.create(folder, 1);
    LinkFiles files = LinkFiles.create(folder, 2);
    files.agree(files.mapPeer(id, peerFiles.ring().id(), 1));
    RingTransport transport = new RingTransport(files, null);
    long peer = peerFiles.ring().address();
    FrameSink sink =
        frame -> {
          Tray tray = transport.keepTray(frame.payload);
          if (tray != null) {
            tray.release();
            assertThat(frame.payloadBytes).isLessThanOrEqualTo(SwapBuffers.BYTES);
            return true;
          }
          long offset = frame.payload - files.incoming();
          assertThat(offset).isBetween(0L, (long) RingTransport.FILE_BYTES - frame.payloadBytes);
          return transport.tryWrite(frame);
        };
    try {
      for (int slot = 0; data.remainingBytes() > 0; slot = (slot + 1) % 1024) {
        // Mostly the next slot's first word, and sometimes the peer's positions.
        long offset = data.consumeBoolean() ? 4096 + 64L * slot : 4L * data.consumeInt(0, 127);
        int word = data.consumeInt();
        Raw.putInt(peer + offset, word);
        Raw.putInt(peer + offset + Frame.HEADER_BYTES, word & 3);
        transport.poll(sink, false);
      }
    } catch (ProtocolException e) {
      assertThat(e).hasMessageFindingMatch("too long|unknown frame type|did not hold");
    } finally {
      transport.close();
      peerFiles.close();
      folder.close();
    }
  }
}
