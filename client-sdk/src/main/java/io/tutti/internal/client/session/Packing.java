package io.tutti.internal.client.session;

import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/**
 * Collectives on many tensors at once. Those of one type are copied end to end into scratch memory
 * and travel together. Outputs pair with inputs by index; a rank that gets no result gives none.
 */
public final class Packing {
  /** In place of a root. */
  public static final int EVERY_RANK = -1;

  /** Tells how many elements a rank gives of one of the tensors. */
  public interface Counts {
    long of(int rank, int tensor);
  }

  private Packing() {}

  public static void reduce(CallBatch batch, List<Span> in, List<Span> out, ReduceOp op, int root) {
    int layout = root == EVERY_RANK ? layoutHash(in) : 0;
    for (List<Integer> tensors : byType(in)) {
      Span packed = pack(batch, in, tensors);
      Kind kind = root == EVERY_RANK ? Kind.ALL_REDUCE : Kind.REDUCE;
      Span shaped = packed.withShape(Shapes.digest(in));
      batch.add(new Call(kind, null, shaped, op, Math.max(root, 0), layout));
      if (!out.isEmpty()) {
        unpack(batch, packed, tensors.stream().map(out::get).toList());
      }
    }
  }

  /** Makes each output the ranks' inputs of that index, end to end in rank order. */
  public static void gather(
      CallBatch batch, List<Span> in, List<Span> out, Counts counts, int root) {
    for (List<Integer> tensors : byType(in)) {
      Span own = pack(batch, in, tensors);
      long[] totals = new long[batch.groupSize()];
      Arrays.setAll(totals, rank -> tensors.stream().mapToLong(it -> counts.of(rank, it)).sum());
      Blocks blocks = new Blocks(totals);
      Span all =
          out.isEmpty() ? null : batch.scratch(own.buffer().device(), own.type(), blocks.total());
      Kind kind = root == EVERY_RANK ? Kind.ALL_GATHER : Kind.GATHER;
      batch.add(new Call(kind, own, all, null, Math.max(root, 0), 0, null, blocks));
      if (all != null) {
        unpackByRank(batch, all, out, tensors, counts);
      }
    }
  }

  private static void unpackByRank(
      CallBatch batch, Span all, List<Span> out, List<Integer> tensors, Counts counts) {
    long read = 0;
    long[] written = new long[out.size()];
    for (int rank = 0; rank < batch.groupSize(); rank++) {
      for (int tensor : tensors) {
        long count = counts.of(rank, tensor);
        batch.copy(
            Spans.slice(all, read, count), Spans.slice(out.get(tensor), written[tensor], count));
        read += count;
        written[tensor] += count;
      }
    }
  }

  private static Span pack(CallBatch batch, List<Span> in, List<Integer> tensors) {
    Span first = in.get(tensors.get(0));
    long total = tensors.stream().mapToLong(tensor -> in.get(tensor).count()).sum();
    Span packed = batch.scratch(first.buffer().device(), first.type(), total);
    pack(batch, tensors.stream().map(in::get).toList(), packed);
    return packed;
  }

  /** Copies tensors end to end. */
  public static void pack(CallBatch batch, List<Span> sources, Span packed) {
    long offset = 0;
    for (Span source : sources) {
      batch.copy(source, Spans.slice(packed, offset, source.count()));
      offset += source.count();
    }
  }

  /** Copies out tensors that lie end to end. */
  public static void unpack(CallBatch batch, Span packed, List<Span> targets) {
    long offset = 0;
    for (Span target : targets) {
      batch.copy(Spans.slice(packed, offset, target.count()), target);
      offset += target.count();
    }
  }

  /** Tells apart lists whose tensors differ, though they pack to the same lengths. */
  private static int layoutHash(List<Span> spans) {
    Hasher hasher = Hashing.murmur3_32_fixed().newHasher();
    spans.forEach(span -> hasher.putInt(span.type().ordinal()).putLong(span.count()));
    return hasher.hash().asInt();
  }

  /** Returns the indices of each type's tensors, with the types in one order on all ranks. */
  private static Collection<List<Integer>> byType(List<Span> spans) {
    Map<DType, List<Integer>> groups = new EnumMap<>(DType.class);
    for (int index = 0; index < spans.size(); index++) {
      groups.computeIfAbsent(spans.get(index).type(), type -> new ArrayList<>()).add(index);
    }
    return groups.values();
  }
}
