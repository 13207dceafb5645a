package io.tutti.it.api;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.MismatchException;
import io.tutti.Nested;
import io.tutti.ReduceOp;
import io.tutti.Store;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** A value that Tutti cannot keep is refused, and never changed into another. */
final class ValueTypesTest {
  @AutoClose private static final Cluster CLUSTER = Tutti.local(1);

  @AutoClose private final Job job = CLUSTER.createJob("values", 2);
  private final Group world = job.rank(0);

  @Test
  void aRefusedFillChangesNothing() {
    Tensor tensor = world.allocate(DType.INT8, 1).fill(5);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> tensor.fill(300))
        .withMessageContainingAll("300", "INT8");
    assertThat(tensor.toByteArray()).containsExactly(5);
  }

  @Test
  void aBigEndianBufferServesOnlyTypesOfOneByte() {
    Tensor floats = world.allocate(DType.FLOAT32, 1);
    ByteBuffer bigEndian = ByteBuffer.allocate(4);
    for (ThrowingCallable call :
        List.<ThrowingCallable>of(
            () -> floats.write(0, bigEndian), () -> floats.read(0, bigEndian))) {
      assertThatIllegalArgumentException()
          .isThrownBy(call)
          .withMessageContaining("order(LITTLE_ENDIAN)");
    }
    floats.write(0, ByteBuffer.allocate(4).order(LITTLE_ENDIAN).putFloat(0, 1.5f));
    assertThat(floats.toFloatArray()).containsExactly(1.5f);
    Tensor bytes = world.allocate(DType.UINT8, 4);
    bytes.write(0, bigEndian.putInt(0, 0x01020304));
    assertThat(bytes.toByteArray()).containsExactly(1, 2, 3, 4);
  }

  @Test
  void namesAndKeysWithLoneSurrogatesAreRefused() {
    String lone = "a\ud800";
    Store store = world.store();
    List<ThrowingCallable> calls =
        List.of(
            () -> store.set(lone, new byte[1]),
            () -> store.get(lone),
            () -> store.add(lone, 1),
            () -> store.compareAndSet(lone, null, new byte[1]),
            () -> store.check("fine", lone),
            () -> store.delete(lone),
            () -> store.keys(lone),
            () -> world.barrier(lone),
            () -> CLUSTER.createJob(lone, 1));
    for (ThrowingCallable call : calls) {
      assertThatIllegalArgumentException().isThrownBy(call).withMessageContaining("surrogate");
    }
    store.set("a😀", new byte[1]);
    assertThat(store.keys("")).containsExactly("a😀");
  }

  @Test
  void nestedKeysKeepTheirLoneSurrogates() {
    job.run(
        group -> {
          Tensor one = group.allocate(DType.INT32, 1).fill(1);
          Nested same = Nested.of(Map.of("\ud800", one)).allReduce(group, ReduceOp.SUM);
          assertThat(same.tensor("\ud800").toIntArray()).containsExactly(2);
          Nested own = Nested.of(Map.of(group.rank() == 0 ? "\ud800" : "\ud801", one));
          assertThatExceptionOfType(MismatchException.class)
              .isThrownBy(() -> own.allReduce(group, ReduceOp.SUM))
              .withMessageContaining("\\ud800");
        });
  }
}
