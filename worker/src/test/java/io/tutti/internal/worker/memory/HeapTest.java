package io.tutti.internal.worker.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.TuttiException;
import io.tutti.internal.rpc.Protocol;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class HeapTest {
  private final long workerId = Protocol.randomId();
  private final SharedFolder folder = new SharedFolder(workerId);
  private final Budget budget = new Budget("the test", "--memory-limit", 256 << 20);
  private final Heap heap = new Heap(folder, budget, Region::discard);

  @AfterEach
  void removeFiles() {
    folder.close();
  }

  @Test
  void blocksAreZeroedAndApartAndLeaveNothing() {
    Random random = new Random(1);
    List<Block> live = new ArrayList<>();
    for (int step = 0; step < 400; step++) {
      Block block = heap.allocate(random.nextInt(2 << random.nextInt(21)));
      assertFilled(block, (byte) 0);
      Raw.ALL.asSlice(block.address(), block.bytes()).fill(mark(block));
      live.add(block);
      if (random.nextInt(3) == 0) {
        heap.free(live.remove(random.nextInt(live.size())));
      }
    }
    live.forEach(block -> assertFilled(block, mark(block)));
    live.forEach(heap::free);
    heap.retire();
    assertThat(budget.usedBytes()).isZero();
    assertThat(SharedFolder.of(workerId).toFile().list()).containsExactly("locked");
  }

  private static byte mark(Block block) {
    return (byte) (block.hashCode() | 1);
  }

  private static void assertFilled(Block block, byte value) {
    byte[] expected = new byte[(int) block.bytes()];
    Arrays.fill(expected, value);
    byte[] found = Raw.ALL.asSlice(block.address(), block.bytes()).toArray(JAVA_BYTE);
    assertThat(Arrays.mismatch(found, expected)).isEqualTo(-1);
  }

  @Test
  void theLimitNamesItsFlagAndChargesNothing() {
    for (long bytes : new long[] {257 << 20, Long.MAX_VALUE}) {
      assertThatThrownBy(() -> heap.allocate(bytes))
          .isInstanceOf(TuttiException.class)
          .hasMessageContaining("--memory-limit");
    }
    assertThat(budget.usedBytes()).isZero();
  }

  @Test
  void sweepingRemovesOnlyWhatNobodyHolds() throws IOException {
    Path abandoned = Files.createDirectory(SharedFolder.of(Protocol.randomId()));
    Files.createFile(abandoned.resolve("locked"));
    SharedFolder.sweep();
    assertThat(abandoned).doesNotExist();
    assertThat(SharedFolder.of(workerId)).exists();
  }
}
