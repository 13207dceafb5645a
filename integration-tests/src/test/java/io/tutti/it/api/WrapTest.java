package io.tutti.it.api;

import static io.tutti.DType.FLOAT16;
import static io.tutti.DType.INT32;
import static io.tutti.DType.UINT8;
import static io.tutti.ReduceOp.AVG;
import static io.tutti.ReduceOp.MAX;
import static io.tutti.ReduceOp.SUM;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.awaitility.Awaitility.await;

import io.tutti.ArrayRange;
import io.tutti.Codec;
import io.tutti.Device;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.MismatchException;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.TensorLists;
import io.tutti.it.api.Guarded.Home;
import java.lang.foreign.Arena;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The program's own memory as tensors, and tensors as the program's own memory. */
final class WrapTest extends OnBothClusters {
  @Test
  void everyKindOfMemoryGivesWhatAPlainModelDoes() {
    MemoryMixer.mix(
        cluster(), Stream.of(Home.values()).filter(it -> it != Home.NATIVE || embedded()).toList());
  }

  @Test
  void aRepeatedCallIsToldFromOneThatDiffersInAnyArgument() {
    run(
        2,
        world -> {
          int peer = 1 - world.rank();
          int[] result = new int[1];
          Tensor out = world.wrap(ArrayRange.of(result));
          Tensor two = world.wrap(ArrayRange.of(new int[] {2}));
          Tensor three = world.wrap(ArrayRange.of(new int[] {3}));
          List<Integer> results = new ArrayList<>();
          for (Runnable call :
              List.<Runnable>of(
                  () -> world.allReduce(two, out, ReduceOp.SUM),
                  () -> world.allReduce(three, out, ReduceOp.SUM),
                  () -> world.allReduce(three, out, ReduceOp.PRODUCT),
                  () -> world.sendRecv(two, peer, out, peer, 0),
                  () -> result[0] = world.sendRecv(two, peer, out, peer, 5).tag(),
                  () -> world.broadcast(out.fill(world.rank()), 0),
                  () -> world.broadcast(out.fill(world.rank()), 1))) {
            IntStream.range(0, 3).forEach(_ -> call.run());
            results.add(result[0]);
          }
          assertThat(results).containsExactly(4, 6, 9, 2, 5, 0, 1);
        });
  }

  @Test
  void wrappedMemoryServesATensorsOwnMethodsAndTheHelpers() {
    run(
        2,
        world -> {
          int[] ints = new int[4];
          Tensor wrapped = world.wrap(ArrayRange.of(ints).slice(1, 3)).fill(0x01020304);
          wrapped.write(3, ByteBuffer.wrap(new byte[] {7, 8}).order(LITTLE_ENDIAN));
          assertThat(ints).containsExactly(0, 0x07020304, 0x01020308, 0x01020304);
          int[] copy = new int[4];
          world.allocate(INT32, 3).copyFrom(wrapped).copyTo(ArrayRange.of(copy).slice(1, 3));
          assertThat(copy).isEqualTo(ints);

          boolean[] flags = new boolean[3];
          Tensor mine = world.wrap(ArrayRange.of(flags));
          mine.copyFrom(new boolean[] {world.rank() == 0, world.rank() == 1, false});
          world.submit(Op.allReduce(mine, MAX)).join();
          assertThat(flags).containsExactly(true, true, false);
          assertThat(mine.toBooleanArray()).isEqualTo(flags);

          Tensor halves = world.wrap(bytes(8), FLOAT16);
          List<Tensor> replicas = List.of(halves.slice(0, 2).fill(1), halves.slice(2, 2).fill(2));
          world.run(TensorLists.allReduceReplicas(replicas, AVG));
          assertThat(halves.toFloatArray()).containsExactly(1.5f, 1.5f, 1.5f, 1.5f);

          wrapped.close();
          assertThatIllegalStateException().isThrownBy(wrapped::toIntArray);
          assertThat(world.wrap(ArrayRange.of(ints)).toIntArray()).isEqualTo(copy);
        });
  }

  @Test
  void aConfinedArenaServesAnEmbeddedWorkerWhileItIsOpenAndNoDaemon() {
    run(
        2,
        world -> {
          Tensor sum;
          try (Arena arena = Arena.ofConfined()) {
            ByteBuffer buffer = arena.allocate(4, 4).asByteBuffer().order(LITTLE_ENDIAN);
            if (!embedded()) {
              refused(() -> world.wrap(buffer, INT32, 1), "Arena.ofShared()");
              return;
            }
            sum = world.wrap(buffer.putInt(0, 1), INT32, 1);
            world.allReduce(sum, SUM);
            assertThat(buffer.getInt(0)).isEqualTo(2);
          }
          assertThatIllegalStateException()
              .isThrownBy(() -> world.allReduce(sum, SUM))
              .withMessageContaining("arena is closed");
        });
  }

  @Test
  void aReadOnlyBufferServesAsAnInputOnly() {
    run(
        2,
        world -> {
          ByteBuffer own = bytes(4).putInt(0, world.rank() + 1);
          Tensor in = world.wrap(own.asReadOnlyBuffer().order(LITTLE_ENDIAN), INT32, 1);
          int[] all = new int[2];
          Tensor out = world.wrap(ArrayRange.of(all));
          world.allGather(in, out);
          world.submit(Op.broadcast(world.rank() == 1 ? in : out.slice(0, 1), 1)).join();
          assertThat(all).containsExactly(world.rank() == 0 ? 2 : 1, 2);
          refused(() -> world.allReduce(in, SUM), "read-only");
          refused(() -> in.fill(0), "read-only");
          world.barrier();
        });
  }

  @Test
  void refusesWhatItCannotWrapOrShow() {
    run(
        1,
        world -> {
          refused(() -> world.wrap(ByteBuffer.allocate(8), INT32, 2), "order(LITTLE_ENDIAN)");
          refused(() -> world.wrap(bytes(8), INT32, 3), "8 bytes remaining");
          refused(() -> world.wrap(bytes(7), INT32), "7 bytes remaining");
          refused(() -> world.wrap(Device.cuda(0), 0, INT32, 1), "null");
          refused(() -> world.wrap(Device.cpu(), 0, INT32, 1), "null");
          ArrayRange ints = ArrayRange.of(new int[3]);
          Op<Void> shifted = Op.copy(world.wrap(ints.slice(0, 2)), world.wrap(ints.slice(1, 2)));
          refused(() -> world.run(shifted), "overlap");
          assertThatIllegalStateException()
              .isThrownBy(world.wrap(ints)::asByteBuffer)
              .withMessageContaining("wrap");
          try (Arena arena = Arena.ofConfined()) {
            long address = arena.allocate(12, 4).address();
            refused(() -> world.wrap(Device.cpu(), address + 1, INT32, 1), "multiple");
            if (embedded()) {
              Tensor first = world.wrap(Device.cpu(), address, INT32, 2);
              refused(
                  () -> world.wrap(Device.cpu(), address + 4, INT32, 2).copyFrom(first), "overlap");
            } else {
              assertThatIllegalStateException()
                  .isThrownBy(() -> world.wrap(Device.cpu(), address, INT32, 2))
                  .withMessageContaining("embedded");
            }
          }
        });
  }

  @Test
  void aStaleViewNeverShowsOrChangesAnotherTensor() {
    List<IntBuffer> stale = new ArrayList<>();
    run(
        1,
        world -> {
          for (int count : new int[] {16, 5000, 1 << 19}) {
            try (Tensor tensor = world.allocate(INT32, count)) {
              // Only something derived from the view is kept.
              stale.add(tensor.asByteBuffer().duplicate().slice().asIntBuffer());
            }
            System.gc();
            Tensor next = world.allocate(INT32, count).fill(-1);
            assertThat(stale.getLast().get(count - 1)).isZero();
            stale.getLast().put(new int[count]);
            assertThat(Arrays.stream(next.toIntArray()).distinct()).containsExactly(-1);
          }
        });
    // Their rank has ended too.
    stale.forEach(view -> assertThat(view.put(0, 7).get(0)).isIn(0, 7));
  }

  @Test
  void nothingRetainsAnArrayOnceItsCallsHaveEnded() {
    try (Job job = job(2)) {
      List<WeakReference<int[]>> arrays =
          job.map(world -> List.of(useOnce(world, 2), useOnce(world, 300_000))).stream()
              .flatMap(List::stream)
              .toList();
      await()
          .until(
              () -> {
                System.gc();
                return arrays.stream().allMatch(array -> array.refersTo(null));
              });
    }
  }

  @Test
  void callsThatWaitForTheirPeerStarveNoOther() {
    int messages = 150;
    int count = 40_000;
    try (Job job = job(2)) {
      int[] values = IntStream.range(0, messages * count).toArray();
      Tensor all = job.rank(0).wrap(ArrayRange.of(values));
      List<CompletableFuture<Void>> sends =
          IntStream.range(0, messages)
              .mapToObj(tag -> Op.send(all.slice((long) tag * count, count), 1, tag))
              .map(job.rank(0)::submit)
              .toList();
      int[] received = new int[values.length];
      Tensor out = job.rank(1).wrap(ArrayRange.of(received));
      for (int tag = messages - 1; tag >= 0; tag--) {
        job.rank(1).recv(out.slice((long) tag * count, count), 0, tag);
      }
      sends.forEach(CompletableFuture::join);
      assertThat(Arrays.mismatch(received, values)).isEqualTo(-1);
    }
  }

  @Test
  void objectsAndTensorsNeverPair() {
    try (Job job = job(2)) {
      List<Group> pair = job.map(Group::duplicate);
      pair.get(0).objects(Codec.strings()).send("text", 1, 0);
      assertThatExceptionOfType(MismatchException.class)
          .isThrownBy(() -> pair.get(1).recv(pair.get(1).allocate(UINT8, 100), 0, 0));
      assertThatExceptionOfType(MismatchException.class).isThrownBy(pair.get(0)::barrier);

      CompletableFuture<Void> array = job.rank(0).submit(Op.allReduce(new long[2 + 2], MAX));
      assertThatExceptionOfType(MismatchException.class)
          .isThrownBy(() -> job.rank(1).objects(Codec.strings()).allGather("text"));
      assertThat(array.handle((_, thrown) -> thrown).join()).isInstanceOf(MismatchException.class);
    }
  }

  private boolean embedded() {
    return workers.equals("embedded");
  }

  private static WeakReference<int[]> useOnce(Group world, int count) {
    int[] values = new int[count];
    world.allReduce(values, SUM);
    world.submit(Op.allReduce(values, SUM)).join();
    world.sendRecv(world.wrap(ArrayRange.of(values)), Group.NO_RANK, null, Group.NO_RANK, 0);
    try (Plan plan = world.plan(Op.allReduce(values, SUM))) {
      plan.run(2);
    }
    return new WeakReference<>(values);
  }

  private static ByteBuffer bytes(int count) {
    return ByteBuffer.allocate(count).order(LITTLE_ENDIAN);
  }

  private static void refused(Runnable call, String cause) {
    assertThatIllegalArgumentException().isThrownBy(call::run).withMessageContaining(cause);
  }
}
