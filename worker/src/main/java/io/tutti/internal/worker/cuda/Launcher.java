package io.tutti.internal.worker.cuda;

import static java.util.Objects.requireNonNull;

import com.google.common.io.Resources;
import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.TuttiException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import jcuda.Pointer;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.JCudaDriver;

/** Queues the kernels of {@code kernels.cu}, whose structures and numbers it mirrors. */
final class Launcher {
  /** What a thread loads or stores at once. */
  static final int WIDE_BYTES = 16;

  /** Several times what the largest GPUs run at once. Threads loop over the rest. */
  private static final int MOST_BLOCKS = 4096;

  private static final Pattern KERNEL = Pattern.compile("\\.entry (\\w+)\\(");

  private enum Operator {
    SUM,
    PRODUCT,
    MIN,
    MAX,
    AND,
    OR,
    XOR
  }

  /** What a fold computes: {@code (s0 op s1 op ...) / divisor}. A conversion has one source. */
  record Formula(DType from, DType to, ReduceOp op, int divisor) {}

  private final Map<String, CUfunction> kernels = new HashMap<>();

  /** All kernels are looked up now, because the driver may compile or load each at that moment. */
  Launcher(Context context) {
    String ptx = readPtx();
    // An array or a string would be held in a way that stalls the collector during the compile.
    ByteBuffer image = ByteBuffer.allocateDirect(ptx.length() + 1);
    Pointer text = Pointer.to(image.put(0, ptx.getBytes(StandardCharsets.US_ASCII)));
    Pointer noOptions = new Pointer();
    CUmodule module = new CUmodule();
    context.call(
        "cuModuleLoadDataEx",
        () -> JCudaDriver.cuModuleLoadDataEx(module, text, 0, new int[0], noOptions));
    context.onClose(() -> JCudaDriver.cuModuleUnload(module));
    for (Matcher entry = KERNEL.matcher(ptx); entry.find(); ) {
      String name = entry.group(1);
      CUfunction kernel = new CUfunction();
      context.call(
          "cuModuleGetFunction", () -> JCudaDriver.cuModuleGetFunction(kernel, module, name));
      kernels.put(name, kernel);
    }
  }

  private static String readPtx() {
    try {
      var file = Resources.getResource(Launcher.class, "kernels.ptx");
      return Resources.toString(file, StandardCharsets.US_ASCII);
    } catch (IOException e) {
      throw new TuttiException("the GPU kernels cannot be read: " + e, e);
    }
  }

  private CUfunction kernel(String name) {
    return requireNonNull(kernels.get(name), name);
  }

  void fill(Stream stream, long target, long count, int width, long pattern) {
    long word = pattern;
    for (int bits = width * Byte.SIZE; bits < Long.SIZE; bits *= 2) {
      word = word << bits | (word & ((1L << bits) - 1));
    }
    long aligned = Long.rotateLeft(word, (int) (target % Long.BYTES) * Byte.SIZE);
    stream.launch(
        kernel("fill"), blocks(count * width / WIDE_BYTES), target, count * width, aligned);
  }

  /** The table, in device memory, lists the sources, all of which this GPU reaches. */
  void fold(Stream stream, Formula formula, long target, long table, long[] sources, long count) {
    int lanes = WIDE_BYTES / Math.max(formula.from.bytes(), formula.to.bytes());
    long head = Math.floorMod(-target / formula.to.bytes(), lanes);
    boolean wide = head < count;
    for (long source : sources) {
      wide &= (source / formula.from.bytes() + head) % lanes == 0;
    }
    stream.launch(
        kernel("fold_" + formula.from + "_" + formula.to),
        blocks(wide ? count / lanes : count),
        target,
        table,
        sources.length,
        count,
        wide ? head : count,
        operator(formula).ordinal(),
        formula.divisor);
  }

  private static Operator operator(Formula formula) {
    return switch (formula.op) {
      case SUM, AVG -> formula.from == DType.BOOL ? Operator.OR : Operator.SUM;
      case PRODUCT -> Operator.PRODUCT;
      case MIN -> Operator.MIN;
      case MAX -> Operator.MAX;
      case BAND -> Operator.AND;
      case BOR -> Operator.OR;
      case BXOR -> Operator.XOR;
    };
  }

  private static int blocks(long threads) {
    return Math.clamp(Math.ceilDiv(threads, Stream.BLOCK_THREADS), 1, MOST_BLOCKS);
  }
}
