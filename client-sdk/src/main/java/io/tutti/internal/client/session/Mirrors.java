package io.tutti.internal.client.session;

import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.OperationTimeoutException;
import io.tutti.internal.spi.Span;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Array;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The Java arrays that a group's unfinished calls write. A later call of this group takes its place
 * behind them, and one of the rank's other groups, which has no order to them, is refused.
 *
 * <p>A call first shows what it writes, and then looks at the other groups, so that of two calls at
 * least one sees the other. That needs no lock, only the group's turn.
 */
final class Mirrors {
  private record Part(Object array, int from, int count) {}

  private final Guard guard;
  private final Scratch scratch;

  /** By array, whose equality is identity. Changed while holding this. */
  private final Map<Object, Mirror> held = new ConcurrentHashMap<>();

  /** What the blocking call writes: a {@link Part}, or a whole array, which costs no allocation. */
  private final AtomicReference<@Nullable Object> claimed = new AtomicReference<>();

  /** Those of the rank's groups that have used an array. */
  private volatile CopyOnWriteArrayList<Mirrors> ofRank = new CopyOnWriteArrayList<>();

  private boolean listed;

  Mirrors(Guard guard, Scratch scratch) {
    this.guard = guard;
    this.scratch = scratch;
  }

  /** Makes a new group known to the rank's others, through the one that it was derived from. */
  void joinRankOf(Mirrors parent) {
    ofRank = parent.ofRank;
  }

  /** Returns the array's mirror, which lives until each holder has let go of it. */
  synchronized Mirror hold(
      Object array, DType type, long count, Consumer<Span> load, Consumer<Span> store) {
    Mirror mirror = held.get(array);
    if (mirror == null) {
      mirror = new Mirror(array, scratch.take(Device.cpu(), type, count), load, store);
      held.put(array, mirror);
    }
    mirror.holders++;
    return mirror;
  }

  synchronized void letGo(Mirror mirror) {
    if (--mirror.holders == 0) {
      held.remove(mirror.array);
      scratch.giveBack(mirror.span);
    }
  }

  /** Takes a mirror for a run that is about to start, which must then {@link Mirror#leave} it. */
  void enter(Mirror mirror) {
    mirror.enter();
    checkOtherGroups(mirror.array, 0, Array.getLength(mirror.array));
  }

  /** Takes a range for a blocking call, until {@link #dropClaim}. */
  void claim(Object array, int from, int count, long timeoutNanos) {
    claimed.setRelease(count == Array.getLength(array) ? array : new Part(array, from, count));
    awaitWriters(array, from, count, timeoutNanos);
  }

  void dropClaim() {
    claimed.setRelease(null);
  }

  /** Returns once a range holds the results of the calls that were submitted on it. */
  void awaitWriters(Object array, int from, int count, long timeoutNanos) {
    checkOtherGroups(array, from, count);
    Mirror mirror = held.isEmpty() ? null : held.get(array);
    if (mirror != null) {
      awaitRuns(mirror, timeoutNanos);
    }
  }

  void awaitRuns(Mirror mirror, long timeoutNanos) {
    String what = guard + ": a call behind a submitted one on the same array";
    try {
      if (!mirror.awaitRuns(timeoutNanos)) {
        throw new OperationTimeoutException(what + " timed out", List.of());
      }
    } catch (InterruptedException e) {
      throw CoordinatorClient.interrupted(what, e);
    }
  }

  void close() {
    ofRank.remove(this);
  }

  private void checkOtherGroups(Object array, int from, int count) {
    CopyOnWriteArrayList<Mirrors> groups = ofRank;
    if (!listed) {
      listed = groups.add(this);
    }
    if (groups.size() == 1 || count == 0) {
      return;
    }
    VarHandle.fullFence();
    for (Mirrors other : groups) {
      if (!equals(other) && other.writes(array, from, count)) {
        throw guard.clash(
            "the array is being written by an unfinished call of %s: wait for that, or use another"
                .formatted(other.guard));
      }
    }
  }

  private boolean writes(Object array, int from, int count) {
    Object claim = claimed.get();
    if (claim instanceof Part part && array.equals(part.array)) {
      if (Math.max(from, part.from) < Math.min(from + count, part.from + part.count)) {
        return true;
      }
    } else if (array.equals(claim)) {
      return true;
    }
    Mirror mirror = held.isEmpty() ? null : held.get(array);
    return mirror != null && mirror.isInUse();
  }
}
