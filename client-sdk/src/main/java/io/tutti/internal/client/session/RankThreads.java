package io.tutti.internal.client.session;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Throwables;
import com.google.common.util.concurrent.Uninterruptibles;
import io.tutti.MismatchException;
import io.tutti.RankFailedException;
import io.tutti.TuttiException;
import io.tutti.internal.client.control.CoordinatorClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Runs a task on a thread for each of a job's ranks, and aborts the job if one throws. */
public record RankThreads(String job, List<RankSession> ranks) {
  /** How long tasks get to notice an abort, and then to notice an interrupt. */
  private static final Duration GRACE = Duration.ofSeconds(2);

  /** One rank's part of a job-wide task. */
  public interface Part<T extends @Nullable Object> {
    T run(int rank) throws Exception;
  }

  private record Outcome(int rank, @Nullable Throwable thrown) {}

  /** Returns the results in rank order, or throws the first cause. */
  public <T extends @Nullable Object> List<T> map(Part<T> task) {
    // Each thread sets its own slot, and the queue publishes it.
    List<T> results = emptySlots();
    List<Thread> threads = new ArrayList<>();
    BlockingQueue<Outcome> outcomes = new LinkedBlockingQueue<>(ranks.size());
    CountDownLatch running = new CountDownLatch(ranks.size());
    for (int number = 0; number < ranks.size(); number++) {
      int rank = number;
      Runnable body =
          () -> {
            Throwable thrown = null;
            try {
              results.set(rank, task.run(rank));
            } catch (Throwable e) {
              thrown = e;
            }
            outcomes.add(new Outcome(rank, thrown));
            running.countDown();
          };
      Thread thread = new Thread(body, "tutti-" + job + "-rank-" + rank);
      thread.setDaemon(true);
      threads.add(thread);
    }
    threads.forEach(Thread::start);
    try {
      for (int finished = 0; finished < ranks.size(); finished++) {
        Outcome outcome = outcomes.take();
        Throwable thrown = outcome.thrown();
        if (thrown != null) {
          abort("rank " + outcome.rank() + " threw " + thrown, List.of(outcome.rank()), thrown);
          awaitBriefly(running);
          Outcome root = rootCause(outcome, outcomes);
          Throwable cause = requireNonNull(root.thrown());
          ranks.get(root.rank()).reportCrash(cause);
          interrupt(threads, running);
          Throwables.throwIfUnchecked(cause);
          throw new TuttiException("a task of job \"" + job + "\" threw " + cause, cause);
        }
      }
    } catch (InterruptedException e) {
      abort("its driver was interrupted", IntStream.range(0, ranks.size()).boxed().toList(), e);
      interrupt(threads, running);
      throw CoordinatorClient.interrupted("job \"" + job + "\"", e);
    }
    return Collections.unmodifiableList(results);
  }

  @SuppressWarnings("NullAway") // Every slot is set before the list is returned.
  private <T extends @Nullable Object> List<T> emptySlots() {
    return new ArrayList<>(Collections.nCopies(ranks.size(), null));
  }

  private void abort(String reason, List<Integer> blamed, Throwable cause) {
    String message = "job \"" + job + "\" was aborted: " + reason;
    var abort = new RankSession.Abort(message, blamed, cause instanceof MismatchException);
    ranks.forEach(rank -> rank.abort(abort));
  }

  private static void interrupt(List<Thread> threads, CountDownLatch running) {
    threads.forEach(Thread::interrupt);
    awaitBriefly(running);
  }

  /** A task that ignores both signals is left behind, on its daemon thread. */
  private static void awaitBriefly(CountDownLatch running) {
    var unused = Uninterruptibles.awaitUninterruptibly(running, GRACE);
  }

  /**
   * A task that closes a group as its exception unwinds makes its peers fail, and one of them may
   * finish first. Their failure is only the echo.
   */
  private static Outcome rootCause(Outcome first, Iterable<Outcome> later) {
    if (isEcho(requireNonNull(first.thrown()))) {
      for (Outcome outcome : later) {
        Throwable thrown = outcome.thrown();
        if (thrown != null && !isEcho(thrown)) {
          return outcome;
        }
      }
    }
    return first;
  }

  private static boolean isEcho(Throwable thrown) {
    return Throwables.getCausalChain(thrown).stream()
        .anyMatch(RankFailedException.class::isInstance);
  }
}
