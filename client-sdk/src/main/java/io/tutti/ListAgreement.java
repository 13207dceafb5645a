package io.tutti;

import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Guise;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import java.util.List;
import java.util.Optional;

/**
 * Compares what each rank sends to each other with the tensor that is to receive it, since packing
 * hides their shapes from the workers. Every rank learns of a difference, not just those two.
 *
 * <p>The workers do the arithmetic, so that a submitted or planned call needs no client between its
 * steps. A receiver adds its own words, negated, to each sender's. A positive sum is a difference,
 * and an allreduce by MAX spreads it.
 *
 * <pre>
 * | count | -count | shape | -shape |    for each rank
 * </pre>
 */
final class ListAgreement {
  private static final int WORDS = 4;
  private static final int SHAPE = 2;

  /** A flat tensor's shape words. Any sum with it is negative, and none wraps. */
  private static final long ANY_SHAPE = Long.MIN_VALUE / 2;

  /** As an allreduce's tag, which no call on a single tensor has. */
  private static final int OF_A_LIST = -1;

  private ListAgreement() {}

  /** Adds the comparison. Both lists have a span for each rank. */
  static void addTo(CallBatch batch, Kind kind, List<Span> sent, List<Span> received) {
    long[] greatest = new long[WORDS * sent.size()];
    // Kept apart from the result, which is read while a plan's next run may be under way.
    Span sums = span(new long[greatest.length]);
    Span own = span(words(sent, 1));
    batch.add(
        new Call(
            Kind.ALL_TO_ALL,
            own,
            sums.withShape(Shapes.OBJECT),
            null,
            0,
            Guise.valueOf("LIST_" + kind).tag(0)));
    batch.add(new Call(Kind.COMBINE, span(words(received, -1)), sums, ReduceOp.SUM, 0, 0));
    batch.add(new Call(Kind.COMBINE, sums, span(greatest), ReduceOp.MAX, 0, 0));
    batch.add(new Call(Kind.ALL_REDUCE, null, span(greatest), ReduceOp.MAX, 0, OF_A_LIST));
    batch.compareAfterwards(() -> firstDifference(kind, greatest));
  }

  private static long[] words(List<Span> tensors, int sign) {
    long[] words = new long[WORDS * tensors.size()];
    int next = 0;
    for (Span tensor : tensors) {
      boolean flat = tensor.shape() == Shapes.FLAT;
      words[next++] = sign * tensor.count();
      words[next++] = -sign * tensor.count();
      words[next++] = flat ? ANY_SHAPE : (long) sign * tensor.shape();
      words[next++] = flat ? ANY_SHAPE : (long) -sign * tensor.shape();
    }
    return words;
  }

  private static Optional<String> firstDifference(Kind kind, long[] sums) {
    for (int index = 0; index < sums.length; index++) {
      if (sums[index] > 0) {
        return Optional.of(
            "in %s of lists, a tensor from rank %s differs in %s from the one that is to receive it"
                .formatted(
                    kind.method(), index / WORDS, index % WORDS < SHAPE ? "count" : "shape"));
      }
    }
    return Optional.empty();
  }

  private static Span span(long[] words) {
    return ArrayRange.of(words).span();
  }
}
