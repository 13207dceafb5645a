package io.tutti;

import com.google.common.primitives.Longs;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.client.session.ObjectMessages;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Guise;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.Supplier;

/** The step before objects move, after which all ranks go on, or all throw. */
final class ObjectAgreement {
  /** This rank's encoded objects, and the greatest length of an object from or for each rank. */
  record Encoded(List<byte[]> own, Blocks blocks) {}

  private static final int NO_FAILURE = -1;

  private ObjectAgreement() {}

  /**
   * Encodes this rank's objects, and has all ranks agree on the lengths, or on a refusal.
   *
   * @param tag that of the call's {@link Guise}
   * @param hearsay what to throw if the encoder of that other rank failed
   */
  static Encoded reach(
      Group group,
      Exchange exchange,
      int tag,
      Supplier<List<byte[]>> encoder,
      int firstSlot,
      IntFunction<TuttiException> hearsay) {
    long[] lengths = new long[group.size()];
    List<byte[]> own;
    try {
      own = encoder.get();
    } catch (RuntimeException | Error e) {
      var unused = compare(group, exchange, tag, lengths, group.rank());
      exchange.agreed(e);
      throw e;
    }
    for (int index = 0; index < own.size(); index++) {
      lengths[firstSlot + index] = own.get(index).length;
    }
    Verdict verdict = compare(group, exchange, tag, lengths, NO_FAILURE);
    if (verdict.failedRank() != NO_FAILURE) {
      throw exchange.agreed(hearsay.apply(verdict.failedRank()));
    }
    for (int rank = 0; rank < lengths.length; rank++) {
      long length = verdict.lengths().count(rank);
      if (length > verdict.limit()) {
        throw exchange.agreed(ObjectMessages.tooLarge(rank, length, verdict.limit()));
      }
    }
    return new Encoded(own, verdict.lengths());
  }

  private record Verdict(Blocks lengths, int failedRank, long limit) {}

  /**
   * One allreduce by MAX carries each length, a failed rank, and the negated limit, so that the
   * strictest rank's decides.
   */
  private static Verdict compare(
      Group group, Exchange exchange, int tag, long[] lengths, int failedRank) {
    int size = lengths.length;
    long[] slots =
        Longs.concat(lengths, new long[] {failedRank, -group.session().owner().maxObjectBytes()});
    Span span = ArrayRange.of(slots).span().withShape(Shapes.OBJECT);
    exchange.run(new Call(Kind.ALL_REDUCE, null, span, ReduceOp.MAX, 0, tag));
    return new Verdict(new Blocks(Arrays.copyOf(slots, size)), (int) slots[size], -slots[size + 1]);
  }
}
