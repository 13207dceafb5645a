import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Group;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.Float4Vector;

/**
 * Sums an Apache Arrow column across ranks, in Arrow's own memory: the program copies nothing in or
 * out. Only the values are shared, so the column must have no nulls.
 *
 * <p>It needs {@code arrow-vector} and {@code arrow-memory-unsafe}, whose jars the first command
 * lists. Arrow itself asks for the JVM's option.
 *
 * <pre>
 * mvn -q -Dquick -Dmaven.test.skip package
 * ./tutti run -n 2 --class-path "$(cat integration-tests/target/arrow.classpath)" \
 *     -J--add-opens=java.base/java.nio=ALL-UNNAMED integration-tests/examples/ArrowColumn.java
 * </pre>
 *
 * <p>With {@code run --embedded}, the argument {@code address} wraps the column by its address.
 */
public final class ArrowColumn {
  private static final int ROWS = 4;

  private ArrowColumn() {}

  public static void main(String[] args) {
    boolean byAddress = List.of(args).contains("address");
    try (BufferAllocator allocator = new RootAllocator();
        Float4Vector sales = new Float4Vector("sales", allocator);
        Group world = Tutti.init()) {
      sales.allocateNew(ROWS);
      for (int row = 0; row < ROWS; row++) {
        sales.set(row, 10f * world.rank() + row);
      }
      sales.setValueCount(ROWS);

      // A vector moves when it grows, so wrap it once it is full.
      Tensor tensor = byAddress ? wrapAddress(world, sales) : wrapBuffer(world, sales);
      world.allReduce(tensor, ReduceOp.SUM);

      System.out.println("rank " + world.rank() + ": " + sales);
    }
  }

  /** Serves with any worker. */
  private static Tensor wrapBuffer(Group world, Float4Vector column) {
    ByteBuffer values = column.getDataBuffer().nioBuffer(0, column.getValueCount() * Float.BYTES);
    return world.wrap(values.order(ByteOrder.LITTLE_ENDIAN), DType.FLOAT32);
  }

  /** Needs an embedded worker, and serves columns of 2 GiB and more too. */
  private static Tensor wrapAddress(Group world, Float4Vector column) {
    long address = column.getDataBufferAddress();
    return world.wrap(Device.cpu(), address, DType.FLOAT32, column.getValueCount());
  }
}
