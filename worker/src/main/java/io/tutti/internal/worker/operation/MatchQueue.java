package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiPredicate;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A queue whose earliest match is found in constant time, on average.
 *
 * <p>Mostly that is its head, which costs no allocation. An item that a search passes over is filed
 * under its keys, and so is never looked at in vain again.
 */
final class MatchQueue<T> {
  private final Function<T, long[]> keysOf;

  /** Those that no search has passed over, all later than the filed ones. */
  private final ArrayDeque<T> recent = new ArrayDeque<>(2);

  private final Map<Long, LinkedHashSet<T>> filed = new HashMap<>();

  /** The order of the filed ones. */
  private final Map<T, Long> serials = new LinkedHashMap<>();

  private long lastSerial;

  /** Asking the collections would cost the short path four more loads. */
  private int size;

  MatchQueue(Function<T, long[]> keysOf) {
    this.keysOf = keysOf;
  }

  void add(T item) {
    recent.add(item);
    size++;
  }

  boolean isEmpty() {
    return size == 0;
  }

  int size() {
    return size;
  }

  Stream<T> stream() {
    return Stream.concat(serials.keySet().stream(), recent.stream());
  }

  /** Removes what {@link #first} would return. */
  <Q> @Nullable T removeFirst(Q query, Function<Q, long[]> queryKeys, BiPredicate<T, Q> matches) {
    T found = first(query, queryKeys, matches);
    if (found != null && found.equals(recent.peek())) {
      recent.remove();
      size--;
    } else if (found != null) {
      remove(found);
    }
    return found;
  }

  /** Returns the earliest item that matches, which is to say shares a key with the query. */
  <Q> @Nullable T first(Q query, Function<Q, long[]> queryKeys, BiPredicate<T, Q> matches) {
    T found = serials.isEmpty() ? null : firstFiled(queryKeys.apply(query));
    if (found != null) {
      return found;
    }
    for (T item = recent.peek(); item != null; item = recent.peek()) {
      if (matches.test(item, query)) {
        return item;
      }
      recent.remove();
      serials.put(item, ++lastSerial);
      for (long key : keysOf.apply(item)) {
        filed.computeIfAbsent(key, _ -> new LinkedHashSet<>(2)).add(item);
      }
    }
    return null;
  }

  private @Nullable T firstFiled(long[] keys) {
    return Arrays.stream(keys)
        .mapToObj(filed::get)
        .filter(Objects::nonNull)
        .map(LinkedHashSet::getFirst)
        .min(Comparator.comparing(item -> requireNonNull(serials.get(item))))
        .orElse(null);
  }

  void remove(T item) {
    if (serials.remove(item) == null) {
      size -= recent.remove(item) ? 1 : 0;
      return;
    }
    size--;
    for (long key : keysOf.apply(item)) {
      filed.computeIfPresent(
          key, (_, items) -> items.remove(item) && items.isEmpty() ? null : items);
    }
  }

  List<T> removeAll() {
    List<T> all = new ArrayList<>(serials.keySet());
    all.addAll(recent);
    recent.clear();
    serials.clear();
    filed.clear();
    size = 0;
    return all;
  }
}
