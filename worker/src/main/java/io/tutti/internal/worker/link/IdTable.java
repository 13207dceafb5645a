package io.tutti.internal.worker.link;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/**
 * Gives objects ids that are safe to accept from a peer: a look-up is one array access, and a stale
 * or invented id finds nothing. An id is an index under 40 random bits.
 */
public final class IdTable<T> {
  private static final long INDEX_MASK = (1 << 24) - 1;

  private final SplittableRandom random;
  private final List<@Nullable T> values = new ArrayList<>();
  private long[] ids = new long[8];
  private int[] free = new int[8];
  private int freeCount;

  public IdTable(long seed) {
    random = new SplittableRandom(seed);
  }

  /** Returns the value's id, which is never 0. */
  public long add(T value) {
    int index = freeCount > 0 ? free[--freeCount] : grow();
    values.set(index, value);
    ids[index] = ((random.nextLong() | Long.MIN_VALUE) & ~INDEX_MASK) | index;
    return ids[index];
  }

  private int grow() {
    int index = values.size();
    values.add(null);
    if (index == ids.length) {
      ids = Arrays.copyOf(ids, 2 * index);
      free = Arrays.copyOf(free, 2 * index);
    }
    return index;
  }

  public @Nullable T get(long id) {
    int index = (int) (id & INDEX_MASK);
    return index < values.size() && ids[index] == id ? values.get(index) : null;
  }

  /** Does nothing if the id is not in use. */
  public void remove(long id) {
    if (get(id) != null) {
      int index = (int) (id & INDEX_MASK);
      values.set(index, null);
      free[freeCount++] = index;
    }
  }

  /** Returns a copy. */
  public List<T> values() {
    List<T> present = new ArrayList<>();
    for (T value : values) {
      if (value != null) {
        present.add(value);
      }
    }
    return present;
  }
}
