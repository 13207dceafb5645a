package io.tutti.it.api;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.ArrayRange;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Group;
import io.tutti.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** An INT32 tensor in some kind of memory, between guard values, as the program itself sees it. */
record Guarded(Home home, Tensor tensor, Supplier<int[]> reader, Consumer<int[]> writer) {
  private static final int GUARDS = 5;
  private static final int GUARD = 0x5a5a5a5a;

  enum Home {
    ARRAY,
    HEAP_BUFFER,
    DIRECT_BUFFER,
    TENSOR,
    VIEW,
    WRAPPED_VIEW,
    NATIVE
  }

  static Guarded of(Group group, Home home, int count) {
    int all = count + 2 * GUARDS;
    int bytes = all * Integer.BYTES;
    Guarded whole =
        switch (home) {
          case ARRAY -> {
            int[] array = new int[all];
            yield new Guarded(
                home,
                group.wrap(ArrayRange.of(array)),
                array::clone,
                values -> System.arraycopy(values, 0, array, 0, all));
          }
          // Neither starts at a multiple of an element's size.
          case HEAP_BUFFER -> wrapped(group, home, ByteBuffer.allocate(bytes + 1).slice(1, bytes));
          case DIRECT_BUFFER ->
              wrapped(group, home, ByteBuffer.allocateDirect(bytes + 3).position(3));
          case TENSOR -> {
            Tensor tensor = group.allocate(DType.INT32, all);
            yield new Guarded(home, tensor, tensor::toIntArray, tensor::copyFrom);
          }
          case VIEW -> {
            Tensor tensor = group.allocate(DType.INT32, all);
            yield seenAs(home, tensor, tensor.asByteBuffer());
          }
          case WRAPPED_VIEW ->
              wrapped(group, home, group.allocate(DType.INT32, all).asByteBuffer());
          case NATIVE -> {
            MemorySegment memory = Arena.ofAuto().allocate(bytes, Integer.BYTES);
            Tensor tensor = group.wrap(Device.cpu(), memory.address(), DType.INT32, all);
            yield seenAs(home, tensor, memory.asByteBuffer().order(LITTLE_ENDIAN));
          }
        };
    return new Guarded(home, whole.tensor.slice(GUARDS, count), whole.reader, whole.writer);
  }

  void set(int[] values) {
    writer.accept(withGuards(values));
  }

  int[] get() {
    int[] all = reader.get();
    return Arrays.copyOfRange(all, GUARDS, all.length - GUARDS);
  }

  void check(int[] expected, String what) {
    assertThat(Arrays.mismatch(reader.get(), withGuards(expected)))
        .as("%s: the first wrong index in %s, counting %s guards", what, home, GUARDS)
        .isEqualTo(-1);
  }

  private static int[] withGuards(int[] values) {
    int[] all = new int[values.length + 2 * GUARDS];
    Arrays.fill(all, GUARD);
    System.arraycopy(values, 0, all, GUARDS, values.length);
    return all;
  }

  private static Guarded wrapped(Group group, Home home, ByteBuffer buffer) {
    return seenAs(home, group.wrap(buffer.order(LITTLE_ENDIAN), DType.INT32), buffer);
  }

  private static Guarded seenAs(Home home, Tensor tensor, ByteBuffer buffer) {
    Supplier<int[]> reader =
        () -> {
          int[] values = new int[buffer.remaining() / Integer.BYTES];
          buffer.asIntBuffer().get(values);
          return values;
        };
    return new Guarded(home, tensor, reader, values -> buffer.asIntBuffer().put(values));
  }
}
