package io.tutti.internal.coordinator.state;

import com.google.protobuf.ByteString;
import io.tutti.internal.proto.AddRequest;
import io.tutti.internal.proto.BarrierRequest;
import io.tutti.internal.proto.Caller;
import io.tutti.internal.proto.CreateGroupRequest;
import io.tutti.internal.proto.GetRequest;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.LeaveRequest;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.SetRequest;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.WorkerReport;
import io.tutti.internal.rpc.Protocol;
import java.util.List;

/** Builds the requests of one rank, which waits for each answer before it sends the next. */
public final class Requests {
  public static final long TIMEOUT_MILLIS = 20_000;

  public final long rankId;
  private long lastRequest;

  public Requests(long rankId) {
    this(rankId, 0);
  }

  public Requests(long rankId, long lastRequest) {
    this.rankId = rankId;
    this.lastRequest = lastRequest;
  }

  public static WorkerInfo daemon(long id, String name) {
    return WorkerInfo.newBuilder()
        .setId(id)
        .setName(name)
        .setGrpcAddress("127.0.0.1:1")
        .setDataAddress("127.0.0.1:2")
        .setHostId("host")
        .build();
  }

  public static WorkerReport registration(WorkerInfo worker, List<Long> rankIds) {
    return WorkerReport.newBuilder()
        .setRegistration(
            WorkerReport.Registration.newBuilder()
                .setWorker(worker)
                .setProtocolVersion(Protocol.VERSION)
                .addAllRankIds(rankIds))
        .build();
  }

  public static List<Integer> worldRanks(Membership group) {
    return group.getMembersList().stream().map(Membership.Member::getWorldRank).toList();
  }

  public JoinRequest.Builder join(String job, int size, int rank, long workerId) {
    return JoinRequest.newBuilder()
        .setJob(job)
        .setSize(size)
        .setRank(rank)
        .setRankId(rankId)
        .setWorkerId(workerId)
        .setMailbox(rankId * 1000)
        .setTimeoutMillis(TIMEOUT_MILLIS)
        .setProtocolVersion(Protocol.VERSION);
  }

  public LeaveRequest leave(String failure) {
    return LeaveRequest.newBuilder().setRankId(rankId).setFailure(failure).build();
  }

  public Caller caller() {
    lastRequest++;
    return Caller.newBuilder()
        .setRankId(rankId)
        .setRequest(lastRequest)
        .setOldestPending(lastRequest)
        .build();
  }

  public BarrierRequest barrier(Membership group, String name) {
    return BarrierRequest.newBuilder()
        .setCaller(caller())
        .setGroupId(group.getGroupId())
        .setName(name)
        .setTimeoutMillis(TIMEOUT_MILLIS)
        .build();
  }

  public CreateGroupRequest subgroup(Membership parent, Integer... ranks) {
    return child(parent)
        .setSubgroup(CreateGroupRequest.Subgroup.newBuilder().addAllRanks(List.of(ranks)))
        .build();
  }

  public CreateGroupRequest split(Membership parent, int color, int key) {
    return child(parent)
        .setSplit(CreateGroupRequest.Split.newBuilder().setColor(color).setKey(key))
        .build();
  }

  public CreateGroupRequest duplicate(Membership parent) {
    return child(parent).setDuplicate(CreateGroupRequest.Duplicate.getDefaultInstance()).build();
  }

  public CreateGroupRequest shrink(Membership parent) {
    return child(parent).setShrink(CreateGroupRequest.Shrink.getDefaultInstance()).build();
  }

  public CreateGroupRequest restore(Membership parent) {
    return child(parent).setRestore(CreateGroupRequest.Restore.getDefaultInstance()).build();
  }

  public SetRequest set(String key, String value) {
    return SetRequest.newBuilder()
        .setCaller(caller())
        .setKey(key)
        .setValue(ByteString.copyFromUtf8(value))
        .build();
  }

  public GetRequest get(String key) {
    return GetRequest.newBuilder()
        .setRankId(rankId)
        .setKey(key)
        .setTimeoutMillis(TIMEOUT_MILLIS)
        .build();
  }

  public AddRequest add(String key, long delta) {
    return AddRequest.newBuilder().setCaller(caller()).setKey(key).setDelta(delta).build();
  }

  private CreateGroupRequest.Builder child(Membership parent) {
    Caller caller = caller();
    return CreateGroupRequest.newBuilder()
        .setCaller(caller)
        .setParentId(parent.getGroupId())
        .setMailbox(rankId * 1000 + caller.getRequest())
        .setTimeoutMillis(TIMEOUT_MILLIS);
  }
}
