package io.tutti.internal.client.session;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import java.lang.ref.WeakReference;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A group's latest calls. Programs repeat their calls, and checking and preparing a small one takes
 * longer than running it.
 *
 * <p>It needs no lock: entries are immutable, and a lost update only costs preparing a call again.
 */
@SuppressWarnings("ReferenceEquality") // Identity is quick, and a miss is harmless.
final class RecentCalls {
  private static final int INDEX_BITS = 7;

  private record Entry(Call call, PreparedCall prepared) {}

  /** Leaves an entry to the collector if it refers to the caller's memory. */
  private static final class Slot extends WeakReference<Entry> {
    private final @Nullable Entry kept;

    Slot(Entry entry) {
      super(entry);
      kept = usesCallers(entry.call) ? null : entry;
    }

    private static boolean usesCallers(Call call) {
      return isCallers(call.in())
          || isCallers(call.out())
          || call.parts().stream().flatMap(List::stream).anyMatch(Slot::usesCallers);
    }
  }

  private final @Nullable Slot[] slots = new Slot[1 << INDEX_BITS];
  private final Function<Call, PreparedCall> preparer;

  RecentCalls(Function<Call, PreparedCall> preparer) {
    this.preparer = preparer;
  }

  PreparedCall get(Call call) {
    int index = index(call.kind(), call.reduction(), hash(call));
    Entry entry = entryAt(index);
    return entry != null && (entry.call == call || same(entry.call, call))
        ? entry.prepared
        : add(index, call);
  }

  /** Returns the allreduce of a whole array, without allocating if it is recent. */
  Call allReduceOf(Object array, DType type, int count, ReduceOp op) {
    Entry entry =
        entryAt(index(Kind.ALL_REDUCE, op, -(System.identityHashCode(array) + 31 * count)));
    if (entry != null) {
      Call call = entry.call;
      Span span = call.out();
      if (call.kind() == Kind.ALL_REDUCE
          && call.reduction() == op
          && call.tag() == 0
          && call.in() == null
          && span != null
          && span.buffer() instanceof CallerMemory memory
          && memory.base() == array
          && span.count() == count
          && span.shape() == Shapes.FLAT) {
        return call;
      }
    }
    Span whole = new Span(CallerMemory.ofArray(array), type, 0, count);
    return new Call(Kind.ALL_REDUCE, null, whole, op, 0, 0);
  }

  private static int index(Kind kind, @Nullable ReduceOp reduction, int rest) {
    int hash = rest + kind.ordinal() + (reduction == null ? 0 : reduction.ordinal() << 4);
    return (hash * 0x9e3779b9) >>> (Integer.SIZE - INDEX_BITS);
  }

  private @Nullable Entry entryAt(int index) {
    Slot slot = slots[index];
    return slot == null ? null : slot.kept != null ? slot.kept : slot.get();
  }

  private PreparedCall add(int index, Call call) {
    PreparedCall prepared = preparer.apply(call);
    slots[index] = new Slot(new Entry(call, prepared));
    return prepared;
  }

  private static boolean isCallers(@Nullable Span span) {
    return span != null && span.buffer() instanceof CallerMemory;
  }

  private static int hash(Call call) {
    // The weights differ, so that a buffer that is on both sides does not cancel out.
    int hash = 31 * (call.peer() + 31 * call.tag()) + 2 * hash(call.in()) - hash(call.out());
    return call.kind() == Kind.ALL ? hashParts(call.parts()) : hash;
  }

  private static int hashParts(List<List<Call>> parts) {
    int hash = 0;
    for (int index = 0; index < parts.size(); index++) {
      List<Call> part = parts.get(index);
      hash = 31 * hash + (part.isEmpty() ? 0 : hash(part.get(0)));
    }
    return hash;
  }

  private static int hash(@Nullable Span span) {
    return span == null ? 0 : span.buffer().hashCode() + (int) (span.offset() + 31 * span.count());
  }

  private static boolean same(Call first, Call second) {
    return first.kind() == second.kind()
        && same(first.in(), second.in())
        && same(first.out(), second.out())
        && first.reduction() == second.reduction()
        && first.peer() == second.peer()
        && first.tag() == second.tag()
        && first.inBlocks() == second.inBlocks()
        && first.outBlocks() == second.outBlocks()
        && first.source() == second.source()
        && (first.parts() == second.parts() || sameParts(first.parts(), second.parts()));
  }

  private static boolean sameParts(List<List<Call>> first, List<List<Call>> second) {
    boolean same = first.size() == second.size();
    for (int part = 0; same && part < first.size(); part++) {
      List<Call> ones = first.get(part);
      List<Call> others = second.get(part);
      same = ones.size() == others.size();
      for (int index = 0; same && index < ones.size(); index++) {
        same = same(ones.get(index), others.get(index));
      }
    }
    return same;
  }

  private static boolean same(@Nullable Span first, @Nullable Span second) {
    return first == second
        || (first != null
            && second != null
            && Objects.equals(first.buffer(), second.buffer())
            && first.type() == second.type()
            && first.offset() == second.offset()
            && first.count() == second.count()
            && first.shape() == second.shape());
  }
}
