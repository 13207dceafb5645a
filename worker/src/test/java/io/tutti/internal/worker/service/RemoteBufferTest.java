package io.tutti.internal.worker.service;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.awaitility.Awaitility.await;

import io.tutti.Device;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.wire.Transfers;
import io.tutti.internal.worker.service.ScriptedWorker.FileBuffer;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A daemon's buffers, mapped by a client on its host and streamed by any other. */
final class RemoteBufferTest {
  /** More than a window of chunks, and more than a mapped piece. */
  private static final int LONG_BYTES = (17 << 20) + 8;

  @AutoClose private final ServiceFixture fixture = new ServiceFixture();

  RemoteBufferTest() throws IOException {}

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void movesTheRemainingBytesAcrossWindowsOfTheFile(boolean sameHost) {
    Buffer buffer = fixture.attach(sameHost).allocate(Device.cpu(), 3L << 30);
    byte[] data = random(LONG_BYTES);
    for (long offset : new long[] {1, (1L << 30) - 99, (1L << 31) - 99, (3L << 30) - LONG_BYTES}) {
      ByteBuffer source = ByteBuffer.allocate(3 + LONG_BYTES).put(3, data).position(3);
      ByteBuffer target = ByteBuffer.allocateDirect(5 + LONG_BYTES).position(5);
      buffer.write(offset, source);
      buffer.read(offset, target);

      assertThat(source.remaining() + target.remaining()).isZero();
      assertThat(target.position(5).mismatch(ByteBuffer.wrap(data))).isEqualTo(-1);
      assertThat(held().memory.asSlice(offset, LONG_BYTES).mismatch(MemorySegment.ofArray(data)))
          .isEqualTo(-1);
    }
    assertThat(held().copies.get() == 0).as("mapped").isEqualTo(sameHost);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void copiesEveryKindOfArrayLittleEndian(boolean sameHost) {
    Buffer buffer = fixture.attach(sameHost).allocate(Device.cpu(), LONG_BYTES);
    MemorySegment data = MemorySegment.ofArray(random(LONG_BYTES));
    List<Class<?>> types =
        List.of(byte.class, short.class, int.class, float.class, long.class, double.class);
    int[] widths = {1, 2, 4, 4, 8, 8};
    for (int i = 0; i < widths.length; i++) {
      int count = LONG_BYTES / widths[i];
      Object array = Array.newInstance(types.get(i), count + 2);
      held().memory.copyFrom(data);
      buffer.readArray(0, array, 2, count);
      assertThat(segment(array).asSlice(2L * widths[i]).mismatch(data)).isEqualTo(-1);

      held().memory.fill((byte) 0);
      buffer.writeArray(0, array, 2, count);
      assertThat(held().memory.mismatch(data)).isEqualTo(-1);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void fillsExactlyItsRange(boolean sameHost) {
    Buffer buffer = fixture.attach(sameHost).allocate(Device.cpu(), 100_000);
    for (int width : new int[] {8, 4, 2, 1}) {
      held().memory.fill((byte) 0);
      buffer.fill(8, 10_001, width, 0x0807060504030201L);
      byte[] expected = new byte[100_000];
      for (int i = 0; i < 10_001 * width; i++) {
        expected[8 + i] = (byte) (1 + i % width);
      }
      assertThat(held().memory.toArray(JAVA_BYTE)).isEqualTo(expected);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void refusesRangesOutsideItAndUseAfterClose(boolean sameHost) {
    Buffer buffer = fixture.attach(sameHost).allocate(Device.cpu(), 16);
    assertThatIllegalArgumentException().isThrownBy(() -> buffer.write(9, ByteBuffer.allocate(8)));
    assertThatIllegalArgumentException().isThrownBy(() -> buffer.read(-1, ByteBuffer.allocate(1)));
    assertThatIllegalArgumentException().isThrownBy(() -> buffer.fill(0, 1L << 61, 8, 0));
    assertThatIllegalArgumentException().isThrownBy(() -> buffer.readArray(0, new int[2], 1, 2));

    buffer.close();
    buffer.close();
    assertThatIllegalStateException().isThrownBy(() -> buffer.fill(0, 1, 1, 0));
    await().until(() -> held().closed);
  }

  @Test
  void freesBeforeItAllocatesAgain() {
    RankBackend rank = fixture.attach(true);
    for (int i = 0; i < 50; i++) {
      Buffer buffer = rank.allocate(Device.cpu(), 8);
      assertThat(fixture.backend.buffers.subList(0, i)).allMatch(earlier -> earlier.closed);
      buffer.close();
    }
  }

  @Test
  void streamsWhatItCannotMap() {
    RankBackend rank = fixture.attach(true);
    rank.allocate(Device.cuda(0), 8).write(0, ByteBuffer.allocate(8));
    fixture.backend.hidesFiles = true;
    rank.allocate(Device.cpu(), 8).write(0, ByteBuffer.allocate(8));
    assertThat(fixture.backend.buffers).hasSize(2).allMatch(held -> held.copies.get() == 1);
  }

  @Test
  void mapsOnAnInterruptedThread() {
    RankBackend rank = fixture.attach(true);
    Thread.currentThread().interrupt();
    rank.allocate(Device.cpu(), 1).write(0, ByteBuffer.wrap(new byte[] {7}));
    assertThat(Thread.interrupted()).isTrue();
    assertThat(held().copies).hasValue(0);
    assertThat(held().memory.get(JAVA_BYTE, 0)).isEqualTo((byte) 7);
  }

  @Test
  void threadsShareTheWindow() throws Exception {
    RankBackend rank = fixture.attach(false);
    byte[] data = random((Transfers.WINDOW_CHUNKS + 1) * Transfers.CHUNK_BYTES);
    List<Future<Integer>> mismatches = new ArrayList<>();
    for (int i = 0; i < 4; i++) {
      Buffer buffer = rank.allocate(Device.cpu(), data.length);
      mismatches.add(
          fixture.threads.submit(
              () -> {
                ByteBuffer back = ByteBuffer.allocate(data.length);
                buffer.write(0, ByteBuffer.wrap(data));
                buffer.read(0, back);
                return back.flip().mismatch(ByteBuffer.wrap(data));
              }));
    }
    for (Future<Integer> mismatch : mismatches) {
      assertThat(mismatch.get()).isEqualTo(-1);
    }
  }

  private FileBuffer held() {
    return fixture.backend.buffers.getFirst();
  }

  private static byte[] random(int bytes) {
    byte[] data = new byte[bytes];
    new Random(bytes).nextBytes(data);
    return data;
  }

  private static MemorySegment segment(Object array) {
    return switch (array) {
      case byte[] values -> MemorySegment.ofArray(values);
      case short[] values -> MemorySegment.ofArray(values);
      case int[] values -> MemorySegment.ofArray(values);
      case float[] values -> MemorySegment.ofArray(values);
      case long[] values -> MemorySegment.ofArray(values);
      default -> MemorySegment.ofArray((double[]) array);
    };
  }
}
