package io.tutti.internal.coordinator.state;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.coordinator.persistence.StateStorage;
import io.tutti.internal.coordinator.persistence.StorageSpec;
import io.tutti.internal.proto.AddRequest;
import io.tutti.internal.proto.AddResponse;
import io.tutti.internal.proto.BarrierRequest;
import io.tutti.internal.proto.BarrierResponse;
import io.tutti.internal.proto.CancelRequest;
import io.tutti.internal.proto.CancelResponse;
import io.tutti.internal.proto.CloseGroupRequest;
import io.tutti.internal.proto.CloseGroupResponse;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.CountReplacementsRequest;
import io.tutti.internal.proto.CountReplacementsResponse;
import io.tutti.internal.proto.CreateGroupRequest;
import io.tutti.internal.proto.DrainRequest;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.GetRequest;
import io.tutti.internal.proto.GetResponse;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.LeaveResponse;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.ReportFailureRequest;
import io.tutti.internal.proto.ReportFailureResponse;
import io.tutti.internal.proto.SetRequest;
import io.tutti.internal.proto.SetResponse;
import io.tutti.internal.proto.Stall;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.proto.WorkerReport;
import io.tutti.internal.rpc.FailureException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/** The state machine with no network and no thread, on a clock that the test moves. */
final class Rig {
  /** Longer than any request's timeout, so that workers need send no heartbeats. */
  static final long LIVENESS_MILLIS = 5 * Requests.TIMEOUT_MILLIS;

  static final long START_TIME = Instant.parse("2030-01-01T00:00:00Z").toEpochMilli();

  /** What a call has been told so far. */
  static final class Outcome<T> {
    private T value;
    private RuntimeException error;
    final Reply<T> reply = new Reply<>(answer -> value = answer, cause -> error = cause);

    void assertWaits() {
      assertThat(value).isNull();
      assertThat(error).isNull();
    }

    void assertMustRetry() {
      assertThat(error).isInstanceOf(RetryException.class);
    }

    T value() {
      assertThat(error).isNull();
      assertThat(value).as("the answer").isNotNull();
      return value;
    }

    Failure failure(Failure.Kind kind, String... messageParts) {
      assertThat(error).isInstanceOf(FailureException.class);
      List.of(messageParts).forEach(part -> assertThat(error).hasMessageContaining(part));
      Failure failure = ((FailureException) error).failure();
      assertThat(failure.getKind()).isEqualTo(kind);
      return failure;
    }
  }

  /** What a worker has been told. */
  static final class Inbox implements WorkerStream {
    final List<WorkerNotice.RanksFailed> failures = new ArrayList<>();
    final List<Long> acknowledged = new ArrayList<>();
    RuntimeException closedBy;
    boolean drain;

    @Override
    public void send(WorkerNotice notice) {
      drain = notice.getDrain();
      failures.addAll(notice.getFailuresList());
      acknowledged.addAll(notice.getAcknowledgedList());
    }

    @Override
    public void close(RuntimeException cause) {
      closedBy = cause;
    }

    List<Integer> failedRanks() {
      return failures.stream()
          .flatMap(news -> news.getLivesMap().keySet().stream().sorted())
          .toList();
    }
  }

  /** A job that has formed. */
  record Team(Membership world, List<Requests> ranks) {
    Requests rank(int rank) {
      return ranks.get(rank);
    }
  }

  final StateStorage storage;
  final Events events = new Events();
  private final Limits limits;
  private Sequencer sequencer;
  private long nowMillis;
  private long lastId = 0x1000;
  private long lastRankId = 100;

  Rig() {
    this(Limits.DEFAULT);
  }

  Rig(Limits limits) {
    this(limits, new StorageSpec.Memory().open());
  }

  Rig(Limits limits, StateStorage storage) {
    this.limits = limits;
    this.storage = storage;
    restart();
  }

  /** Forgets all that is not stored, as a kill does. */
  void restart() {
    sequencer =
        new Sequencer(
            storage,
            limits,
            LIVENESS_MILLIS,
            () -> ++lastId,
            events,
            () -> nowMillis,
            () -> Instant.ofEpochMilli(START_TIME + nowMillis));
  }

  void pass(long millis) {
    nowMillis += millis;
    sequencer.flush();
  }

  <T> Outcome<T> call(BiConsumer<StateMachine, Reply<T>> method) {
    Outcome<T> outcome = new Outcome<>();
    sequencer.call(method, outcome.reply);
    sequencer.flush();
    return outcome;
  }

  void cancel(Outcome<?> call) {
    sequencer.cancel(call.reply);
    sequencer.flush();
  }

  Inbox register(WorkerInfo worker, Long... rankIds) {
    Inbox inbox = new Inbox();
    report(inbox, Requests.registration(worker, List.of(rankIds)));
    return inbox;
  }

  void report(Inbox stream, WorkerReport report) {
    sequencer.report(stream, report);
    sequencer.flush();
  }

  void disconnect(Inbox stream) {
    sequencer.disconnected(stream);
    sequencer.flush();
  }

  Requests newRank() {
    return new Requests(++lastRankId);
  }

  Outcome<Membership> join(JoinRequest.Builder request) {
    return call((machine, reply) -> machine.join(request.build(), reply));
  }

  /** Forms a job with a rank on each of these workers. */
  Team start(String job, long... workerIds) {
    int size = workerIds.length;
    List<Requests> ranks = IntStream.range(0, size).mapToObj(rank -> newRank()).toList();
    List<Outcome<Membership>> joins =
        IntStream.range(0, size)
            .mapToObj(rank -> join(ranks.get(rank).join(job, size, rank, workerIds[rank])))
            .toList();
    return new Team(joins.get(0).value(), ranks);
  }

  void leave(Requests rank, String failure) {
    this.<LeaveResponse>call((machine, reply) -> machine.leave(rank.leave(failure), reply)).value();
  }

  Outcome<BarrierResponse> barrier(BarrierRequest request) {
    return call((machine, reply) -> machine.calls.barrier(request, reply));
  }

  Outcome<Membership> create(CreateGroupRequest request) {
    return call((machine, reply) -> machine.calls.createGroup(request, reply));
  }

  void close(Requests rank, Membership group) {
    CloseGroupRequest request =
        CloseGroupRequest.newBuilder()
            .setRankId(rank.rankId)
            .setGroupId(group.getGroupId())
            .build();
    this.<CloseGroupResponse>call((machine, reply) -> machine.calls.closeGroup(request, reply))
        .value();
  }

  Outcome<SetResponse> set(SetRequest request) {
    return call((machine, reply) -> machine.calls.set(request, reply));
  }

  Outcome<GetResponse> get(GetRequest request) {
    return call((machine, reply) -> machine.calls.get(request, reply));
  }

  Outcome<AddResponse> add(AddRequest request) {
    return call((machine, reply) -> machine.calls.add(request, reply));
  }

  ClusterStatus status() {
    return this.<ClusterStatus>call((machine, reply) -> reply.send(machine.status())).value();
  }

  List<String> jobStates() {
    return status().getJobsList().stream().map(ClusterStatus.Job::getState).toList();
  }

  ClusterStatus.Job job(String name) {
    return status().getJobsList().stream()
        .filter(job -> job.getName().equals(name))
        .findFirst()
        .orElseThrow();
  }

  List<Stall> stalls() {
    return status().getJobsList().stream().flatMap(job -> job.getStallsList().stream()).toList();
  }

  void complain(Requests rank, Failure.Kind kind, String message, Integer... blamed) {
    ReportFailureRequest request =
        ReportFailureRequest.newBuilder()
            .setRankId(rank.rankId)
            .setTrouble(
                Failure.newBuilder().setKind(kind).setMessage(message).addAllRanks(List.of(blamed)))
            .build();
    this.<ReportFailureResponse>call((machine, reply) -> machine.reportFailure(request, reply))
        .value();
  }

  Outcome<CancelResponse> cancelJob(String job, String reason) {
    CancelRequest request = CancelRequest.newBuilder().setJob(job).setReason(reason).build();
    return call((machine, reply) -> machine.cancel(request, reply));
  }

  Outcome<ClusterStatus.Worker> drain(String worker, boolean undo) {
    DrainRequest request = DrainRequest.newBuilder().setWorker(worker).setUndo(undo).build();
    return call((machine, reply) -> machine.drain(request, reply));
  }

  int waitingReplacements(Requests rank) {
    var request = CountReplacementsRequest.newBuilder().setRankId(rank.rankId).build();
    return this.<CountReplacementsResponse>call(
            (machine, reply) -> machine.calls.countReplacements(request, reply))
        .value()
        .getWaiting();
  }
}
