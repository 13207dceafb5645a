package io.tutti.internal.remote;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.MapMaker;
import com.google.common.collect.Multiset;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Span;
import io.tutti.internal.wire.Window;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The arrays and buffers that one rank's unfinished operations use. The worker reaches these and no
 * others, and nothing here refers to one once its operations have ended.
 *
 * <p>It also finds races that the worker could report only in a future, or cannot see at all.
 */
final class LentMemory implements Window.Server {
  /** What one operation does with one array. */
  static final class Use {
    private final CallerMemory memory;
    private final long number;

    /** Whether it takes turns with the group's collectives. */
    private final boolean ordered;

    private final RangeSet<Long> used = TreeRangeSet.create();
    private final RangeSet<Long> written = TreeRangeSet.create();

    private Use(CallerMemory memory, long number, boolean ordered) {
      this.ordered = ordered;
      this.memory = memory;
      this.number = number;
    }

    private boolean races(Use other) {
      return meet(written, other.used) || meet(other.written, used);
    }

    private static boolean meet(RangeSet<Long> first, RangeSet<Long> second) {
      return first.asRanges().stream().anyMatch(second::intersects);
    }
  }

  /** What keeps an operation's uses in order: those among collectives, and the others. */
  record Orders(Object turns, Object others) {
    private Object of(Use use) {
      return use.ordered ? turns : others;
    }
  }

  /** An array's uses, by whatever keeps them in order. */
  private record Loan(CallerMemory memory, Map<Object, Multiset<Use>> uses) {}

  private final Stage stage;
  private final Map<Object, Long> numbers = new MapMaker().weakKeys().makeMap();
  private final AtomicLong lastNumber = new AtomicLong();

  /** By the array's number. Guarded by this. */
  private final Map<Long, Loan> loans = new HashMap<>();

  private final Object copying = new Object();

  /** Guarded by copying. */
  private boolean closed;

  LentMemory(Stage stage) {
    this.stage = stage;
  }

  /** Returns the number by which the worker knows an array, for as long as that lives. */
  long numberOf(CallerMemory memory) {
    return numbers.computeIfAbsent(memory.base(), base -> lastNumber.incrementAndGet());
  }

  /** Returns what calls of the given rank, which run in order, do with the caller's memory. */
  List<Use> usesOf(List<Call> calls, int rank) {
    Map<CallerMemory, Use> uses = new HashMap<>();
    boolean ordered = Call.anyOrdered(calls);
    for (Call call : Call.leaves(calls)) {
      add(uses, call.in(), false, ordered);
      add(uses, call.out(), call.writes(rank), ordered);
    }
    return List.copyOf(uses.values());
  }

  private void add(
      Map<CallerMemory, Use> uses, @Nullable Span span, boolean writes, boolean ordered) {
    if (span != null && span.count() > 0 && span.buffer() instanceof CallerMemory memory) {
      Use use = uses.computeIfAbsent(memory, key -> new Use(key, numberOf(key), ordered));
      Range<Long> range = Range.closedOpen(span.offset(), span.offset() + span.bytes());
      use.used.add(range);
      if (writes) {
        use.written.add(range);
      }
    }
  }

  /**
   * Lends an operation's memory until it is taken back, unless that would be a race.
   *
   * @param orders each is shared by the operations that the worker itself orders or refuses
   * @param alone whether to count even those as races
   * @return null, or else the order of an operation that it would race with
   */
  synchronized @Nullable Object tryLend(List<Use> uses, Orders orders, boolean alone) {
    for (Use use : uses) {
      Loan loan = loans.get(use.number);
      if (loan != null) {
        for (Map.Entry<Object, Multiset<Use>> others : loan.uses.entrySet()) {
          if ((alone || !others.getKey().equals(orders.of(use)))
              && others.getValue().elementSet().stream().anyMatch(use::races)) {
            return others.getKey();
          }
        }
      }
    }
    for (Use use : uses) {
      Loan loan = loans.computeIfAbsent(use.number, key -> new Loan(use.memory, new HashMap<>(2)));
      loan.uses.computeIfAbsent(orders.of(use), key -> HashMultiset.create(1)).add(use);
    }
    return null;
  }

  synchronized void takeBack(List<Use> uses, Orders orders) {
    for (Use use : uses) {
      Object order = orders.of(use);
      Map<Object, Multiset<Use>> all = requireNonNull(loans.get(use.number)).uses;
      Multiset<Use> own = requireNonNull(all.get(order));
      own.remove(use);
      if (own.isEmpty()) {
        all.remove(order);
      }
      if (all.isEmpty()) {
        loans.remove(use.number);
      }
    }
  }

  @Override
  public boolean copy(long array, long offset, ByteBuffer piece, boolean store) {
    synchronized (copying) {
      CallerMemory memory = closed ? null : find(array);
      if (memory == null) {
        return false;
      }
      stage.storeWithin(memory, offset, piece.remaining());
      if (store) {
        memory.write(offset, piece);
      } else {
        memory.read(offset, piece);
      }
      return true;
    }
  }

  /** Returns once the worker, which may be about to wake, can reach nothing more. */
  void close() {
    synchronized (copying) {
      closed = true;
    }
  }

  private synchronized @Nullable CallerMemory find(long array) {
    Loan loan = loans.get(array);
    return loan == null ? null : loan.memory;
  }
}
