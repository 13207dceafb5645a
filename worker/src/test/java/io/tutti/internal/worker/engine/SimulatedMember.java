package io.tutti.internal.worker.engine;

import io.tutti.Receipt;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.Withdrawable;
import io.tutti.internal.worker.engine.Exercise.Step;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.random.RandomGenerator;

/** A rank's thread in one group, which runs its program a step at a time until a call fails. */
final class SimulatedMember {
  static final Duration TIMEOUT = Duration.ofSeconds(60);

  final int rank;
  final SimulatedRank owner;
  final GroupBackend handle;
  final List<Failure> failures = new ArrayList<>();
  int successes;

  private final RandomGenerator random;
  private final Mailbox mailbox;
  private final ArrayDeque<Step> steps = new ArrayDeque<>();
  private Membership membership;
  private int unfinished;
  private long dawdlingSinceNanos;
  private CompletableFuture<?> latest;
  private CompletableFuture<Throwable> leaving;
  private boolean left;

  /** What a check threw, which a future would swallow. */
  private AssertionError wrong;

  SimulatedMember(int rank, SimulatedRank owner, RandomGenerator random) {
    this.rank = rank;
    this.owner = owner;
    this.random = random;
    handle = owner.backend.openGroup();
    mailbox = owner.worker.engine.mailboxes().get(handle.mailbox());
    owner.members.add(this);
  }

  void assign(Membership members, List<Exercise> program) {
    membership = members;
    Step pace = new Exercise.Await(random.nextInt(4));
    for (Exercise exercise : program) {
      steps.add(pace);
      steps.addAll(exercise.steps(rank));
    }
  }

  boolean hasLeft() {
    return left;
  }

  /** Does what it would do next, and returns whether there was anything. */
  boolean step(long nowNanos) {
    rethrow();
    if (leaving != null) {
      return !left && leaving.isDone() && finishLeaving();
    } else if (steps.isEmpty() || !failures.isEmpty()) {
      return unfinished == 0 && beginLeaving();
    } else if (!mailbox.members.isBound()) {
      return bind();
    }
    boolean moved = false;
    while (!steps.isEmpty() && failures.isEmpty() && take(steps.element(), nowNanos)) {
      moved = true;
      if (steps.poll() instanceof Exercise.Submit && random.nextInt(3) == 0) {
        break;
      }
    }
    return moved;
  }

  /** Returns whether the step is done. */
  private boolean take(Step step, long nowNanos) {
    switch (step) {
      case Exercise.Submit submit -> start(submit);
      case Exercise.Cue(Runnable action) -> action.run();
      case Exercise.Quit() -> steps.clear();
      case Exercise.Withdraw() -> {
        if (latest instanceof Withdrawable receive) {
          receive.withdraw();
        }
      }
      case Exercise.AwaitLatest() -> {
        return latest.isDone();
      }
      case Exercise.Await(int most) -> {
        return unfinished <= most;
      }
      case Exercise.Dawdle(Duration time) -> {
        dawdlingSinceNanos = dawdlingSinceNanos == 0 ? nowNanos : dawdlingSinceNanos;
        if (nowNanos - dawdlingSinceNanos < time.toNanos() && !mailbox.hasFailed()) {
          return false;
        }
        dawdlingSinceNanos = 0;
      }
    }
    return true;
  }

  private void start(Exercise.Submit submit) {
    Submission submission = new Submission(owner, submit.times());
    submit.calls().accept(submission);
    submission.calls.forEach(call -> CallChecks.check(call, rank, mailbox.members.size()));
    unfinished++;
    latest = submit(submission);
    var _ = latest.whenComplete((it, thrown) -> conclude(submission, (Receipt) it, thrown));
  }

  private CompletableFuture<?> submit(Submission submission) {
    try {
      return submission.times == 1
          ? handle.submit(submission.calls, TIMEOUT.toNanos())
          : handle.plan(submission.calls).submit(submission.times, TIMEOUT.toNanos());
    } catch (RuntimeException e) {
      return CompletableFuture.failedFuture(e);
    }
  }

  private boolean bind() {
    try {
      handle.bind(membership, rank);
    } catch (RuntimeException e) {
      failures.add(Failures.from(e));
    }
    return true;
  }

  private void conclude(Submission submission, Receipt receipt, Throwable thrown) {
    unfinished--;
    if (thrown == null) {
      successes++;
    } else {
      failures.add(Failures.from(thrown));
    }
    try {
      submission.conclude(thrown == null, receipt);
    } catch (RuntimeException | AssertionError e) {
      String where = "in %s on rank %d of %s".formatted(submission, rank, membership.getName());
      wrong = wrong != null ? wrong : new AssertionError(where + ": " + e.getMessage(), e);
    }
  }

  /** Throws what a check of a result threw. */
  void rethrow() {
    if (wrong != null) {
      throw wrong;
    }
  }

  private boolean beginLeaving() {
    leaving = handle.closeAsync().handle((_, thrown) -> thrown);
    return true;
  }

  private boolean finishLeaving() {
    Throwable unreported = leaving.join();
    if (unreported != null) {
      failures.add(Failures.from(unreported.getCause()));
    }
    left = true;
    return true;
  }

  @Override
  public String toString() {
    return "rank %d on %s: %d done, %d unfinished, %d steps to go%s%s"
        .formatted(
            rank,
            owner.worker.info.getName(),
            successes,
            unfinished,
            steps.size(),
            left ? ", left" : leaving != null ? ", leaving" : "",
            failures.isEmpty() ? "" : "; " + failures.getFirst().getMessage());
  }
}
