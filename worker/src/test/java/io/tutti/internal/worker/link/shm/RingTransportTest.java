package io.tutti.internal.worker.link.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.transport.ByteStream;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.link.transport.Tray;
import io.tutti.internal.worker.memory.Mapping;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Both ends of a link through real files, on one thread. */
class RingTransportTest {
  private static final int FIRST_SLOT = 4096;
  private static final int TRAY_ID = 8;
  private static final Path MAPPINGS = Path.of("/proc/self/maps");

  private final SplittableRandom random = new SplittableRandom(1);
  private final Arena arena = Arena.ofShared();
  private final End first = new End();
  private final End second = new End();
  private final Bell bell = new Bell();

  /** Counts how often the first end wakes the second. */
  private static final class Bell implements ByteStream {
    int rung;

    @Override
    public int read(ByteBuffer target) {
      return 0;
    }

    @Override
    public void write(ByteBuffer source) {
      rung++;
    }

    @Override
    public void write(ByteBuffer[] sources) {
      rung++;
    }

    @Override
    public @Nullable SocketChannel socket() {
      return null;
    }

    @Override
    public void close() {}
  }

  private final class End {
    final long id = Protocol.randomId();
    final SharedFolder folder = new SharedFolder(id);
    final LinkFiles files = LinkFiles.create(folder, id);
    final MemorySegment staging = arena.allocate(Tray.BYTES);
    final ArrayDeque<byte[]> underWay = new ArrayDeque<>();
    RingTransport ring;
    boolean open = true;

    boolean send(int bytes) {
      byte[] payload = new byte[bytes];
      random.nextBytes(payload);
      staging.copyFrom(MemorySegment.ofArray(payload));
      Frame frame = new Frame().set(FrameType.SHARE, 1, 2, 3, 4, bytes);
      return ring.tryWrite(frame.carrying(staging.address(), bytes)) && underWay.add(payload);
    }

    /** Checks the next frame, and returns its payload's address, or 0 if none is due. */
    long receive(End sender) {
      Frame frame = ring.peek();
      assertThat(frame == null).isEqualTo(sender.underWay.isEmpty());
      if (frame == null) {
        return 0;
      }
      byte[] payload = Raw.ALL.asSlice(frame.payload, frame.payloadBytes).toArray(JAVA_BYTE);
      assertThat(Arrays.mismatch(payload, sender.underWay.remove())).isNegative();
      assertThat(List.of(frame.mailbox, frame.count)).containsExactly(2L, (long) payload.length);
      ring.skip();
      return frame.payload;
    }
  }

  private void connect() {
    boolean mappedByFirst = first.files.mapPeer(second.id, second.files.ring().id(), second.id);
    boolean mappedBySecond = second.files.mapPeer(first.id, first.files.ring().id(), first.id);
    assertThat(first.files.agree(mappedBySecond)).isTrue();
    assertThat(second.files.agree(mappedByFirst)).isTrue();
    first.ring = new RingTransport(first.files, bell);
    second.ring = new RingTransport(second.files, null);
  }

  @AfterEach
  void close() {
    for (End end : List.of(first, second)) {
      if (end.ring != null) {
        end.ring.close();
      } else if (end.open) {
        end.files.close();
      }
      end.folder.close();
    }
    arena.close();
  }

  @Test
  void anyMixOfStreamsAndAnswersArrivesWhole() {
    connect();
    assertThat(List.of(first.ring.reserveTray(100), second.ring.reserveTray(100)))
        .containsOnly(true);
    for (int burst = 0; burst < 1500; burst++) {
      End end = random.nextBoolean() ? first : second;
      boolean sends = random.nextBoolean();
      int mostBits = random.nextInt(1, 19);
      for (int frames = 1 << random.nextInt(random.nextInt(1, 12)); frames > 0; frames--) {
        int bytes = random.nextInt((1 << mostBits) + 1);
        boolean allowed =
            bytes <= Medium.SHARED_MEMORY.maxPayloadBytes() || end.ring.reserveTray(bytes);
        if (sends
            ? !allowed || !end.send(bytes)
            : end.receive(end == first ? second : first) == 0) {
          break;
        }
      }
    }
  }

  private void crowd(int bytes) {
    while (!first.ring.isCrowded()) {
      assertThat(first.send(bytes)).isTrue();
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 100, 5000, 60_000})
  void aRingThatWasEmptiedIsNotCrowded(int bytes) {
    connect();
    for (int round = 0; round < 10; round++) {
      crowd(bytes);
      while (!first.underWay.isEmpty()) {
        second.receive(first);
      }
      assertThat(first.ring.isCrowded()).isFalse();
    }
  }

  @Test
  void aWriterThatSleepsOnACrowdedRingWakesAnIdleReader() {
    connect();
    second.ring.announceSleep(false);
    crowd(0);
    assertThat(bell.rung).isZero();
    first.ring.announceSleep(true);
    assertThat(bell.rung).isOne();
  }

  @Test
  void othersWhoKeepARingCrowdedLeaveLargeGroupsSomeTurns() {
    connect();
    crowd(0);
    int turns = 0;
    for (int frame = 0; frame < 170; frame++) {
      first.send(0);
      turns += first.ring.isCrowded() ? 0 : 1;
    }
    assertThat(turns).isEqualTo(10);
  }

  @Test
  void anAnswerGoesOnTheTrayThatWasReadLast() {
    connect();
    assertThat(first.ring.reserveTray(Tray.BYTES)).as("growing needs Linux 5.14").isTrue();
    first.send(Tray.BYTES);
    assertThat(first.ring.reserveTray(100)).isFalse();
    long tray = second.receive(first);
    second.send(100);
    assertThat(Raw.ALL.asSlice(tray, 100).toArray(JAVA_BYTE)).isEqualTo(second.underWay.peek());
    first.receive(second);
    assertThat(first.ring.reserveTray(Tray.BYTES)).isTrue();
    assertThat(first.ring.reserveTray(Tray.BYTES + 1)).isFalse();
  }

  @Test
  void aTrayThatCannotGrowStillCarriesShortPayloads() {
    // Beyond a file's end, as in a full tmpfs, no page can be had.
    long own =
        first.folder.create(SwapBuffers.RESERVED_BYTES, SwapBuffers.RESERVED_BYTES).address();
    long peers =
        first.folder.create(SwapBuffers.RESERVED_BYTES, SwapBuffers.RESERVED_BYTES).address();
    SwapBuffers trays =
        new SwapBuffers(new Mapping(own, Tray.BYTES), new Mapping(peers, Tray.BYTES));
    assertThat(trays.reserve(SwapBuffers.RESERVED_BYTES + 1)).isFalse();
    assertThat(
            trays.load(
                new Frame().carrying(first.staging.address(), SwapBuffers.RESERVED_BYTES + 1)))
        .isEqualTo(SwapBuffers.NONE);
    assertThat(
            trays.load(new Frame().carrying(first.staging.address(), SwapBuffers.RESERVED_BYTES)))
        .isNotEqualTo(SwapBuffers.NONE);
    trays.close();
  }

  @Test
  void aTraySentOnDuringDeliveryIsNotTakenAgainAfterIt() {
    connect();
    first.send(100);
    second.send(100);
    second.ring.keepTray(second.ring.peek().payload).release();
    second.send(200);
    second.ring.skip();
    assertThat(second.ring.reserveTray(100)).isFalse();
  }

  @Test
  void aKeptTrayOutlivesItsLinkUntilReleased() throws IOException {
    connect();
    first.send(20_000);
    Tray tray = second.ring.keepTray(second.ring.peek().payload);
    second.ring.skip();
    for (End end : List.of(first, second)) {
      end.ring.close();
      end.ring = null;
      end.open = false;
    }
    assertThat(Raw.ALL.asSlice(tray.address(), 20_000).toArray(JAVA_BYTE))
        .isEqualTo(first.underWay.peek());
    String folder = SharedFolder.of(first.id).toString();
    assertThat(Files.readString(MAPPINGS)).containsOnlyOnce(folder);
    tray.release();
    assertThat(Files.readString(MAPPINGS)).doesNotContain(folder);
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3, -1})
  void aTrayThatTheSenderDidNotHoldIsRefused(int name) {
    connect();
    first.send(100);
    Raw.putInt(first.files.ring().address() + FIRST_SLOT + Frame.HEADER_BYTES, name);
    assertThatThrownBy(second.ring::peek).hasMessageContaining("did not hold");
  }

  @Test
  void aPeerWhoseTrayCannotBeMappedSharesNoMemory() {
    Raw.putLong(second.files.ring().address() + TRAY_ID, 0);
    assertThat(first.files.mapPeer(second.id, second.files.ring().id(), second.id)).isFalse();
    assertThat(first.files.agree(true)).isFalse();
  }

  @Test
  void aLinkLeavesNoFileNamed() throws IOException {
    connect();
    try (Stream<Path> files = Files.list(SharedFolder.of(first.id))) {
      assertThat(files.map(file -> file.getFileName().toString())).containsExactly("locked");
    }
  }

  @Test
  void aFileWithAnotherNonceIsNotThePeers() {
    assertThat(first.files.mapPeer(second.id, second.files.ring().id(), second.id + 1)).isFalse();
    assertThat(first.files.agree(true)).isFalse();
  }
}
