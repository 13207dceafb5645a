package io.tutti;

import com.google.common.collect.ImmutableSortedSet;
import java.util.Collection;
import java.util.Set;

/**
 * A member died, froze, aborted the group, had a call fail on it alone, or closed it while others
 * still needed it. The group refuses further operations; {@code shrink} makes a new one of the
 * survivors.
 */
public final class RankFailedException extends TuttiException {
  private static final long serialVersionUID = 1;

  private final ImmutableSortedSet<Integer> failedRanks;

  /** Creates one that blames these ranks. */
  public RankFailedException(String message, Collection<Integer> failedRanks) {
    super(message);
    this.failedRanks = ImmutableSortedSet.copyOf(failedRanks);
  }

  /** Returns the ranks known to have failed, relative to the group that was called. */
  public Set<Integer> failedRanks() {
    return failedRanks;
  }
}
