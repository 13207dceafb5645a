package io.tutti.internal.coordinator.server;

import static org.assertj.core.api.Assertions.catchThrowable;

import com.google.common.util.concurrent.Futures;
import io.grpc.ManagedChannel;
import io.grpc.stub.StreamObserver;
import io.tutti.internal.coordinator.state.Requests;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.CoordinatorGrpc;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.GetStatusRequest;
import io.tutti.internal.proto.KeyValueStoreGrpc;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.proto.WorkerReport;
import io.tutti.internal.rpc.Channels;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Security;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;

/** One gRPC connection to a coordinator. */
final class Wire implements AutoCloseable {
  static final CoordinatorSettings LOOPBACK =
      CoordinatorSettings.of(HostPort.parse("127.0.0.1:0"), Security.NONE);

  /** A worker's end of an Attend call. */
  static final class Attendance implements StreamObserver<WorkerNotice> {
    final List<WorkerNotice.RanksFailed> failures = new CopyOnWriteArrayList<>();
    final CompletableFuture<WorkerNotice> firstNotice = new CompletableFuture<>();
    StreamObserver<WorkerReport> reports;

    @Override
    public void onNext(WorkerNotice notice) {
      failures.addAll(notice.getFailuresList());
      firstNotice.complete(notice);
    }

    @Override
    public void onError(Throwable cause) {
      firstNotice.completeExceptionally(cause);
    }

    @Override
    public void onCompleted() {
      firstNotice.cancel(false);
    }
  }

  final ManagedChannel channel;
  final CoordinatorGrpc.CoordinatorFutureStub coordinator;
  final KeyValueStoreGrpc.KeyValueStoreFutureStub store;

  Wire(HostPort address) {
    this(address, Security.NONE);
  }

  Wire(HostPort address, Security security) {
    channel = Channels.open(address, security);
    coordinator = CoordinatorGrpc.newFutureStub(channel);
    store = KeyValueStoreGrpc.newFutureStub(channel);
  }

  static <T> T get(Future<T> call) {
    return Futures.getUnchecked(call);
  }

  static Failure failure(Future<?> call) {
    return FailureException.failureOf(catchThrowable(call::get)).orElseThrow();
  }

  Attendance attend(WorkerInfo worker, Long... rankIds) {
    Attendance attendance = new Attendance();
    attendance.reports = CoordinatorGrpc.newStub(channel).attend(attendance);
    attendance.reports.onNext(Requests.registration(worker, List.of(rankIds)));
    return attendance;
  }

  Attendance register(WorkerInfo worker, Long... rankIds) {
    Attendance attendance = attend(worker, rankIds);
    get(attendance.firstNotice);
    return attendance;
  }

  ClusterStatus status() {
    return get(coordinator.getStatus(GetStatusRequest.getDefaultInstance()));
  }

  @Override
  public void close() {
    Channels.close(channel);
  }
}
