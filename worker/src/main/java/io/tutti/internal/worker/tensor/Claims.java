package io.tutti.internal.worker.tensor;

import io.tutti.internal.worker.executor.Waker;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The ranges of one buffer that unfinished calls read or write, so that no two race.
 *
 * <p>Mostly one holder has a buffer to itself. So the latest holder's claims are only listed, and
 * are indexed when another one asks.
 */
public final class Claims {
  /**
   * What a call does with its range.
   *
   * @param group names the call's group in messages
   * @param order shared by calls that take turns, and so may overlap; null if it takes no turns
   */
  public record Access(boolean writes, Object group, @Nullable Object order) {}

  /** A range, which may be empty. */
  public record Claim(long start, long end, Access access) {}

  private final List<Claim> listed = new ArrayList<>(0);
  private final Map<Access, Coverage> indexed = new HashMap<>();
  private @Nullable Object lister;
  private int held;

  // Receives take turns only where some overlap, and in the order in which they were matched.
  private final ArrayDeque<Waker> waitingToLand = new ArrayDeque<>(0);
  private boolean overlapping;
  private int landing;

  /** Returns another holder's access that a claim would race with, if there is one. */
  @Nullable Access findRival(Claim claim) {
    listed.forEach(earlier -> index(earlier, 1));
    listed.clear();
    lister = null;
    for (Map.Entry<Access, Coverage> entry : indexed.entrySet()) {
      Access other = entry.getKey();
      if (claim.start < claim.end
          && (other.writes || claim.access.writes)
          && entry.getValue().overlaps(claim.start, claim.end)) {
        if (other.order == null || !other.order.equals(claim.access.order)) {
          return other;
        }
        overlapping = true;
      }
    }
    return null;
  }

  /** Adds a claim. If there are others' claims, {@link #findRival} must have been asked first. */
  void add(Object holder, Claim claim) {
    held++;
    lister = holder;
    listed.add(claim);
  }

  /** Removes one of a holder's claims, all of which go together. Returns whether none is left. */
  boolean remove(Object holder, Claim claim) {
    if (holder.equals(lister)) {
      listed.removeLast();
      lister = listed.isEmpty() ? null : lister;
    } else {
      index(claim, -1);
    }
    overlapping &= --held > 0;
    return held == 0;
  }

  private void index(Claim claim, int change) {
    Coverage coverage = indexed.computeIfAbsent(claim.access, _ -> new Coverage());
    coverage.change(claim.start, claim.end, change);
    if (coverage.isEmpty()) {
      indexed.remove(claim.access);
    }
  }

  /** Returns whether a receive that has just been matched may write at once. */
  public boolean mayLand() {
    return !overlapping || (landing == 0 && waitingToLand.isEmpty());
  }

  /** Has a receive woken when it may write. */
  public void queueToLand(Waker receive) {
    waitingToLand.add(receive);
  }

  /** Returns whether a queued receive may write now, and if so takes it off the queue. */
  public boolean takeTurnToLand(Waker receive) {
    return landing == 0 && receive.equals(waitingToLand.peek()) && waitingToLand.remove(receive);
  }

  public void beginLanding() {
    landing++;
  }

  /** Ends a receive's writing, or else its wait to write. */
  public void endLanding(Waker receive, boolean begun) {
    if (begun) {
      landing--;
    } else {
      waitingToLand.remove(receive);
    }
    if (!waitingToLand.isEmpty()) {
      waitingToLand.element().wake();
    }
  }
}
