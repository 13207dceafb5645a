package io.tutti;

import static io.tutti.Arguments.given;

import io.tutti.internal.client.control.Cleanup;
import io.tutti.internal.client.control.Timeouts;
import io.tutti.internal.client.session.GroupSession;
import io.tutti.internal.client.session.RankThreads;
import io.tutti.internal.spi.CallChecks;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** A named, fixed-size set of ranks, all controlled by this program. */
public final class Job implements AutoCloseable {
  private final List<Group> worlds;
  private final RankThreads threads;
  private final Cleanup resources;
  private final AtomicBoolean closed = new AtomicBoolean();

  Job(List<GroupSession> worlds, RankThreads threads, Cleanup resources) {
    this.worlds = worlds.stream().map(world -> new Group(world, Timeouts.DEFAULT)).toList();
    this.threads = threads;
    this.resources = resources;
  }

  /** Returns the number of ranks. */
  public int size() {
    return worlds.size();
  }

  /** Returns one rank's world group. Closing it ends that rank. */
  public Group rank(int rank) {
    checkOpen();
    CallChecks.checkRank(toString(), "rank", rank, size());
    return worlds.get(rank);
  }

  /** Runs the task for every rank, as {@link #map} does. */
  public void run(RankTask task) {
    given(task, "the task");
    map(
        world -> {
          task.run(world);
          return true;
        });
  }

  /**
   * Runs the function for every rank at once, each on a thread of its own, and returns the results
   * in rank order. A result may be null.
   *
   * <p>If one throws, the job is aborted: the other ranks' calls fail, and threads still running
   * two seconds later are interrupted. That first cause is thrown here, a checked one inside a
   * {@link TuttiException}.
   */
  public <T extends @Nullable Object> List<T> map(RankFunction<T> function) {
    given(function, "the function");
    checkOpen();
    return threads.map(rank -> function.apply(worlds.get(rank)));
  }

  /** Closes every rank's world group, which ends the job. */
  @Override
  public void close() {
    if (!closed.getAndSet(true)) {
      resources.close();
    }
  }

  @Override
  public String toString() {
    return "job \"" + threads.job() + "\"";
  }

  /** Returns whether this is a job of that name, and a task or an interrupt has aborted it. */
  boolean isAbortedAttemptAt(String name) {
    return threads.job().equals(name) && threads.ranks().get(0).isAborted();
  }

  private void checkOpen() {
    if (closed.get()) {
      throw new IllegalStateException(this + " is closed");
    }
  }
}
