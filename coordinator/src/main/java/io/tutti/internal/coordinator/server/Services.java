package io.tutti.internal.coordinator.server;

import io.grpc.BindableService;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCallHandler;
import io.grpc.ServerMethodDefinition;
import io.grpc.ServerServiceDefinition;
import io.grpc.ServiceDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import io.tutti.internal.coordinator.state.RankCalls;
import io.tutti.internal.coordinator.state.Reply;
import io.tutti.internal.coordinator.state.RetryException;
import io.tutti.internal.coordinator.state.StateMachine;
import io.tutti.internal.coordinator.state.WorkerStream;
import io.tutti.internal.proto.CoordinatorGrpc;
import io.tutti.internal.proto.DescribeRequest;
import io.tutti.internal.proto.DescribeResponse;
import io.tutti.internal.proto.KeyValueStoreGrpc;
import io.tutti.internal.proto.ReadClockRequest;
import io.tutti.internal.proto.ReadClockResponse;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.proto.WorkerReport;
import io.tutti.internal.rpc.FailureException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** The gRPC services, which only hand their calls to the event loop. */
final class Services {
  /** One RPC as a method of the state machine, or of a part of it. */
  private interface Method<M, Q, R> {
    void call(M target, Q request, Reply<R> reply);
  }

  /** Gathers the RPCs of one service. */
  private final class Binder {
    private final List<ServerMethodDefinition<?, ?>> methods = new ArrayList<>();

    <Q, R> Binder add(MethodDescriptor<Q, R> rpc, ServerCallHandler<Q, R> handler) {
      methods.add(ServerMethodDefinition.create(rpc, handler));
      return this;
    }

    <Q, R> Binder machine(MethodDescriptor<Q, R> rpc, Method<StateMachine, Q, R> method) {
      return bind(rpc, machine -> machine, method);
    }

    <Q, R> Binder rank(MethodDescriptor<Q, R> rpc, Method<RankCalls, Q, R> method) {
      return bind(rpc, machine -> machine.calls, method);
    }

    BindableService build(ServiceDescriptor generated) {
      // A service must list the very descriptors that were bound, and some are not the generated.
      ServiceDescriptor.Builder descriptor =
          ServiceDescriptor.newBuilder(generated.getName())
              .setSchemaDescriptor(generated.getSchemaDescriptor());
      methods.forEach(method -> descriptor.addMethod(method.getMethodDescriptor()));
      ServerServiceDefinition.Builder service = ServerServiceDefinition.builder(descriptor.build());
      methods.forEach(service::addMethod);
      return service::build;
    }

    private <M, Q, R> Binder bind(
        MethodDescriptor<Q, R> rpc, Function<StateMachine, M> target, Method<M, Q, R> method) {
      return add(
          rpc,
          ServerCalls.asyncUnaryCall(
              (request, observer) -> {
                Reply<R> reply = replyTo((ServerCallStreamObserver<R>) observer);
                try {
                  loop.call((machine, r) -> method.call(target.apply(machine), request, r), reply);
                } catch (RetryException refused) {
                  observer.onError(statusOf(refused));
                }
              }));
    }
  }

  /** One Attend call. It reads a report only when the last has been handled. */
  private final class Attendance implements StreamObserver<WorkerReport>, WorkerStream {
    private final ServerCallStreamObserver<WorkerNotice> notices;

    /** Only the loop's thread uses this. */
    private boolean ended;

    Attendance(ServerCallStreamObserver<WorkerNotice> notices) {
      this.notices = notices;
      // With a handler, writing to a cancelled call does nothing, where otherwise it would throw.
      notices.setOnCancelHandler(this::onCompleted);
      notices.disableAutoRequest();
      notices.request(1);
    }

    @Override
    public void onNext(WorkerReport report) {
      loop.execute(
          sequencer -> {
            if (!ended) {
              sequencer.report(this, report);
              notices.request(1);
            }
          });
    }

    @Override
    public void onError(Throwable cause) {
      onCompleted();
    }

    @Override
    public void onCompleted() {
      loop.execute(
          sequencer -> {
            sequencer.disconnected(this);
            if (!ended) {
              ended = true;
              notices.onCompleted();
            }
          });
    }

    @Override
    public void send(WorkerNotice notice) {
      if (!ended) {
        notices.onNext(notice);
      }
    }

    @Override
    public void close(RuntimeException cause) {
      if (!ended) {
        ended = true;
        notices.onError(statusOf(cause));
        loop.execute(sequencer -> sequencer.disconnected(this));
      }
    }
  }

  private final EventLoop loop;
  private final DescribeResponse description;

  Services(EventLoop loop, DescribeResponse description) {
    this.loop = loop;
    this.description = description;
  }

  BindableService coordinator() {
    return new Binder()
        .add(
            CoordinatorGrpc.getAttendMethod(),
            ServerCalls.asyncBidiStreamingCall(
                notices -> new Attendance((ServerCallStreamObserver<WorkerNotice>) notices)))
        .machine(CoordinatorGrpc.getPlaceMethod(), StateMachine::place)
        .machine(MembershipMarshaller.on(CoordinatorGrpc.getJoinMethod()), StateMachine::join)
        .machine(CoordinatorGrpc.getLeaveMethod(), StateMachine::leave)
        .machine(CoordinatorGrpc.getReportFailureMethod(), StateMachine::reportFailure)
        .machine(CoordinatorGrpc.getGetStatusMethod(), StateMachine::status)
        .machine(CoordinatorGrpc.getCancelMethod(), StateMachine::cancel)
        .machine(CoordinatorGrpc.getDrainMethod(), StateMachine::drain)
        .add(CoordinatorGrpc.getReadClockMethod(), ServerCalls.asyncUnaryCall(Services::readClock))
        .add(CoordinatorGrpc.getDescribeMethod(), ServerCalls.asyncUnaryCall(this::describe))
        .rank(CoordinatorGrpc.getCountReplacementsMethod(), RankCalls::countReplacements)
        .rank(
            MembershipMarshaller.on(CoordinatorGrpc.getCreateGroupMethod()), RankCalls::createGroup)
        .rank(CoordinatorGrpc.getCloseGroupMethod(), RankCalls::closeGroup)
        .rank(CoordinatorGrpc.getBarrierMethod(), RankCalls::barrier)
        .build(CoordinatorGrpc.getServiceDescriptor());
  }

  BindableService store() {
    return new Binder()
        .rank(KeyValueStoreGrpc.getSetMethod(), RankCalls::set)
        .rank(KeyValueStoreGrpc.getGetMethod(), RankCalls::get)
        .rank(KeyValueStoreGrpc.getAddMethod(), RankCalls::add)
        .rank(KeyValueStoreGrpc.getCompareAndSetMethod(), RankCalls::compareAndSet)
        .rank(KeyValueStoreGrpc.getCheckMethod(), RankCalls::check)
        .rank(KeyValueStoreGrpc.getDeleteMethod(), RankCalls::delete)
        .rank(KeyValueStoreGrpc.getListKeysMethod(), RankCalls::listKeys)
        .build(KeyValueStoreGrpc.getServiceDescriptor());
  }

  /** Answers on the network's thread, since a wait for the loop would blur the time. */
  private static void readClock(ReadClockRequest request, StreamObserver<ReadClockResponse> reply) {
    reply.onNext(
        ReadClockResponse.newBuilder()
            .setNanos(ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now()))
            .build());
    reply.onCompleted();
  }

  private <R> Reply<R> replyTo(ServerCallStreamObserver<R> observer) {
    Reply<R> reply =
        new Reply<>(
            response -> {
              observer.onNext(response);
              observer.onCompleted();
            },
            cause -> observer.onError(statusOf(cause)));
    observer.setOnCancelHandler(() -> loop.execute(sequencer -> sequencer.cancel(reply)));
    return reply;
  }

  private static StatusRuntimeException statusOf(RuntimeException cause) {
    return cause instanceof FailureException failure
        ? failure.toStatus()
        : Status.UNAVAILABLE.withDescription(cause.getMessage()).asRuntimeException();
  }

  private void describe(DescribeRequest request, StreamObserver<DescribeResponse> answer) {
    answer.onNext(description);
    answer.onCompleted();
  }
}
