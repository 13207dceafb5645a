package io.tutti.internal.coordinator.state;

import io.tutti.internal.coordinator.persistence.Journal;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.Caller;
import io.tutti.internal.proto.state.StoredAnswer;
import io.tutti.internal.rpc.FailureException;
import java.util.function.Consumer;

/** A numbered request of a rank, which takes effect once however often it is sent. */
final class Request {
  private static final int MAX_REMEMBERED = 1 << 20;

  final RankState rank;
  private final Journal journal;
  private final long number;
  private Reply<StoredAnswer> reply;

  private Request(Journal journal, RankState rank, long number, Reply<StoredAnswer> reply) {
    this.journal = journal;
    this.rank = rank;
    this.number = number;
    this.reply = reply;
  }

  /**
   * Runs the action if the request is new. Otherwise gives the caller the first one's outcome, now
   * or when there is one. A failure that the action throws is its outcome.
   */
  static void once(
      Journal journal,
      RankState rank,
      Caller caller,
      Reply<StoredAnswer> reply,
      Consumer<Request> action) {
    long number = caller.getRequest();
    if (number < 1 || number == Long.MAX_VALUE || number < rank.oldestPending) {
      throw Refusals.badArgument(
          "%s: rank %s sent request %s, which is not one that it may still send",
          rank.job, rank.worldRank, Long.toUnsignedString(number));
    }
    long oldestPending = Math.min(number, caller.getOldestPending());
    if (oldestPending > rank.oldestPending) {
      rank.oldestPending = oldestPending;
      rank.forgetAnswers(journal, oldestPending);
      rank.save(journal);
    }
    StoredAnswer remembered = rank.answers.get(number);
    Request waiting = rank.unanswered.get(number);
    if (remembered != null) {
      deliver(remembered, reply);
    } else if (waiting != null) {
      waiting.reply.supersede();
      waiting.reply = reply;
    } else if (rank.answers.size() + rank.unanswered.size() >= MAX_REMEMBERED) {
      throw Refusals.other(
          "%s: rank %s has made %s calls to the coordinator since one that is still unfinished",
          rank.job, rank.worldRank, MAX_REMEMBERED);
    } else {
      new Request(journal, rank, number, reply).start(action);
    }
  }

  void answer(StoredAnswer.Builder outcome) {
    StoredAnswer answer = outcome.setRequest(number).build();
    rank.unanswered.remove(number);
    if (!rank.ended && number >= rank.oldestPending) {
      rank.answers.put(number, answer);
      journal.put(Records.Kind.ANSWER.key(rank.id, number), answer);
    }
    deliver(answer, reply);
  }

  void fail(FailureException failure) {
    answer(StoredAnswer.newBuilder().setFailure(failure.failure()));
  }

  private void start(Consumer<Request> action) {
    rank.unanswered.put(number, this);
    try {
      action.accept(this);
    } catch (FailureException refusal) {
      fail(refusal);
    }
  }

  private static void deliver(StoredAnswer answer, Reply<StoredAnswer> reply) {
    if (answer.hasFailure()) {
      reply.fail(new FailureException(answer.getFailure()));
    } else {
      reply.send(answer);
    }
  }
}
