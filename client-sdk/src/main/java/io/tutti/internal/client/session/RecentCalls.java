package io.tutti.internal.client.session;

import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.Span;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A group's latest blocking calls. Programs repeat their calls, and checking and preparing a small
 * one takes longer than running it.
 *
 * <p>It needs no lock: entries are immutable, and a lost update only costs preparing a call again.
 */
@SuppressWarnings("ReferenceEquality") // Identity is quick, and a miss is harmless.
final class RecentCalls {
  private static final int INDEX_BITS = 7;

  private record Entry(Call call, PreparedCall prepared) {}

  private final @Nullable Entry[] entries = new Entry[1 << INDEX_BITS];
  private final Function<Call, PreparedCall> preparer;

  RecentCalls(Function<Call, PreparedCall> preparer) {
    this.preparer = preparer;
  }

  PreparedCall get(Call call) {
    int hash = call.kind().ordinal() + 31 * (call.peer() + 31 * call.tag());
    hash += hash(call.in()) - hash(call.out());
    hash += call.reduction() == null ? 0 : call.reduction().ordinal() << 4;
    int index = (hash * 0x9e3779b9) >>> (Integer.SIZE - INDEX_BITS);
    Entry entry = entries[index];
    return entry != null && same(entry.call, call) ? entry.prepared : add(index, call);
  }

  private PreparedCall add(int index, Call call) {
    PreparedCall prepared = preparer.apply(call);
    entries[index] = new Entry(call, prepared);
    return prepared;
  }

  private static int hash(@Nullable Span span) {
    return span == null
        ? 0
        : System.identityHashCode(span.buffer()) + (int) (span.offset() + 31 * span.count());
  }

  private static boolean same(Call first, Call second) {
    return first.kind() == second.kind()
        && same(first.in(), second.in())
        && same(first.out(), second.out())
        && first.reduction() == second.reduction()
        && first.peer() == second.peer()
        && first.tag() == second.tag()
        && first.inBlocks() == second.inBlocks()
        && first.outBlocks() == second.outBlocks();
  }

  private static boolean same(@Nullable Span first, @Nullable Span second) {
    return first == second
        || (first != null
            && second != null
            && first.buffer() == second.buffer()
            && first.type() == second.type()
            && first.offset() == second.offset()
            && first.count() == second.count()
            && first.shape() == second.shape());
  }
}
