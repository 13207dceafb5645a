package io.tutti.internal.coordinator.state;

import io.tutti.internal.proto.AddRequest;
import io.tutti.internal.proto.AddResponse;
import io.tutti.internal.proto.BarrierRequest;
import io.tutti.internal.proto.BarrierResponse;
import io.tutti.internal.proto.Caller;
import io.tutti.internal.proto.CheckRequest;
import io.tutti.internal.proto.CheckResponse;
import io.tutti.internal.proto.CloseGroupRequest;
import io.tutti.internal.proto.CloseGroupResponse;
import io.tutti.internal.proto.CompareAndSetRequest;
import io.tutti.internal.proto.CompareAndSetResponse;
import io.tutti.internal.proto.CountReplacementsRequest;
import io.tutti.internal.proto.CountReplacementsResponse;
import io.tutti.internal.proto.CreateGroupRequest;
import io.tutti.internal.proto.DeleteRequest;
import io.tutti.internal.proto.DeleteResponse;
import io.tutti.internal.proto.GetRequest;
import io.tutti.internal.proto.GetResponse;
import io.tutti.internal.proto.ListKeysRequest;
import io.tutti.internal.proto.ListKeysResponse;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.SetRequest;
import io.tutti.internal.proto.SetResponse;
import io.tutti.internal.proto.state.StoredAnswer;
import java.util.List;
import java.util.function.BiConsumer;

/** The calls that a running rank makes. Each reaches only the job that its rank id belongs to. */
public final class RankCalls {
  private final MachineContext context;
  private final Jobs jobs;
  private final Restorations restorations;

  RankCalls(MachineContext context, Jobs jobs, Restorations restorations) {
    this.context = context;
    this.jobs = jobs;
    this.restorations = restorations;
  }

  public void createGroup(CreateGroupRequest request, Reply<Membership> reply) {
    JobState job = joined(request.getCaller().getRankId()).job;
    Reply<StoredAnswer> answer = reply.from(stored -> group(job, stored.getGroupId()).membership);
    if (request.hasRestore()) {
      Request.once(
          context.journal(),
          running(request.getCaller().getRankId()),
          request.getCaller(),
          answer,
          call ->
              restorations.attend(
                  group(job, request.getParentId()),
                  call,
                  request.getMailbox(),
                  request.getTimeoutMillis()));
      return;
    }
    context.limits().checkName("the group's name", request.getName());
    meet(
        request.getCaller(),
        request.getParentId(),
        Purpose.of(request),
        new Meeting.Seat(request.getMailbox(), request.getName()),
        request.getTimeoutMillis(),
        answer);
  }

  public void countReplacements(
      CountReplacementsRequest request, Reply<CountReplacementsResponse> reply) {
    int waiting = restorations.replacements.ready(running(request.getRankId()).job).size();
    reply.send(CountReplacementsResponse.newBuilder().setWaiting(waiting).build());
  }

  public void barrier(BarrierRequest request, Reply<BarrierResponse> reply) {
    context.limits().checkName("the barrier's name", request.getName());
    meet(
        request.getCaller(),
        request.getGroupId(),
        new Purpose.Barrier(request.getName()),
        Meeting.Seat.NONE,
        request.getTimeoutMillis(),
        reply.from(answer -> BarrierResponse.getDefaultInstance()));
  }

  public void closeGroup(CloseGroupRequest request, Reply<CloseGroupResponse> reply) {
    RankState rank = jobs.rank(request.getRankId());
    GroupState group = rank == null ? null : rank.job.groups.get(request.getGroupId());
    if (rank != null && group != null && rank.seats.containsKey(group)) {
      int seat = group.rankOf(rank);
      group.close(seat);
      Meeting.withdraw(group, seat);
      group.unseat(seat);
    }
    reply.send(CloseGroupResponse.getDefaultInstance());
  }

  public void set(SetRequest request, Reply<SetResponse> reply) {
    change(
        request.getCaller(),
        (store, answer) -> store.set(request.getKey(), request.getValue()),
        reply.from(answer -> SetResponse.getDefaultInstance()));
  }

  public void get(GetRequest request, Reply<GetResponse> reply) {
    RankState rank = running(request.getRankId());
    rank.job.store.get(rank, request, reply);
  }

  public void add(AddRequest request, Reply<AddResponse> reply) {
    change(
        request.getCaller(),
        (store, answer) -> answer.setCounter(store.add(request.getKey(), request.getDelta())),
        reply.from(answer -> AddResponse.newBuilder().setValue(answer.getCounter()).build()));
  }

  public void compareAndSet(CompareAndSetRequest request, Reply<CompareAndSetResponse> reply) {
    change(
        request.getCaller(),
        (store, answer) -> answer.setChanged(store.compareAndSet(request)),
        reply.from(
            answer -> CompareAndSetResponse.newBuilder().setChanged(answer.getChanged()).build()));
  }

  public void check(CheckRequest request, Reply<CheckResponse> reply) {
    boolean present = running(request.getRankId()).job.store.containsAll(request.getKeysList());
    reply.send(CheckResponse.newBuilder().setPresent(present).build());
  }

  public void delete(DeleteRequest request, Reply<DeleteResponse> reply) {
    change(
        request.getCaller(),
        (store, answer) -> answer.setChanged(store.delete(request.getKey())),
        reply.from(answer -> DeleteResponse.newBuilder().setExisted(answer.getChanged()).build()));
  }

  public void listKeys(ListKeysRequest request, Reply<ListKeysResponse> reply) {
    JobStore store = running(request.getRankId()).job.store;
    reply.send(ListKeysResponse.newBuilder().addAllKeys(store.keys(request.getPrefix())).build());
  }

  private void meet(
      Caller caller,
      long groupId,
      Purpose purpose,
      Meeting.Seat inNewGroup,
      long timeoutMillis,
      Reply<StoredAnswer> reply) {
    RankState rank = joined(caller.getRankId());
    if (rank.ended) {
      GroupState group = rank.job.groups.get(groupId);
      int seat = group == null ? -1 : group.rankOf(rank);
      throw rank.refusal(seat < 0 ? List.of() : List.of(seat));
    }
    Request.once(
        context.journal(),
        rank,
        caller,
        reply,
        request -> {
          GroupState group = group(rank.job, groupId);
          int seat = group.rankOf(rank);
          if (seat < 0) {
            throw Refusals.badArgument("%s: world rank %s is not a member", group, rank.worldRank);
          } else if (group.isOut(seat)) {
            throw group.refusal(seat);
          }
          if (purpose instanceof Purpose.Shrink && group.membership.getRestorable()) {
            restorations.giveUp(rank);
          }
          long now = context.timers().nowMillis();
          Meeting.Arrival arrival = new Meeting.Arrival(seat, purpose, inNewGroup, request, now);
          Meeting.attend(context, group, arrival, timeoutMillis);
        });
  }

  private void change(
      Caller caller, BiConsumer<JobStore, StoredAnswer.Builder> action, Reply<StoredAnswer> reply) {
    RankState rank = running(caller.getRankId());
    Request.once(
        context.journal(),
        rank,
        caller,
        reply,
        request -> {
          StoredAnswer.Builder answer = StoredAnswer.newBuilder();
          action.accept(rank.job.store, answer);
          request.answer(answer);
        });
  }

  private RankState running(long rankId) {
    RankState rank = joined(rankId);
    if (rank.ended) {
      throw rank.refusal();
    }
    return rank;
  }

  private RankState joined(long rankId) {
    RankState rank = jobs.rank(rankId);
    if (rank == null || rank.job.isForming()) {
      throw Refusals.other(
          "the coordinator does not know this rank: its job has ended, or the coordinator has"
              + " restarted without its --state");
    }
    return rank;
  }

  private static GroupState group(JobState job, long id) {
    GroupState group = job.groups.get(id);
    if (group == null) {
      throw Refusals.closed("%s has no such group: it has been closed", job);
    }
    return group;
  }
}
