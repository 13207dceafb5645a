package io.tutti.internal.worker.service;

import com.google.common.collect.MapMaker;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.tutti.internal.proto.CallSpec;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.wire.CallCodec;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A group's back end, with what is needed to check a client's calls on it. */
final class HostedGroup {
  private record Seat(String group, int rank, int size) {}

  /** Decoding one for each of its members would cost the square of the group's size. */
  private static final Map<ByteString, Membership> DECODED = new MapMaker().weakValues().makeMap();

  private final GroupBackend backend;
  private volatile @Nullable Seat seat;

  HostedGroup(GroupBackend backend) {
    this.backend = backend;
  }

  GroupBackend backend() {
    return backend;
  }

  synchronized void bind(ByteString encoded, int rank, String job) {
    Membership membership = DECODED.computeIfAbsent(encoded, HostedGroup::parse);
    int size = membership.getMembersCount();
    if (seat != null) {
      throw new IllegalStateException("the group is bound already");
    }
    CallChecks.checkRank("bind", "rank", rank, size);
    if (!membership.getJob().equals(job)
        || membership.getMembers(rank).getMailbox() != backend.mailbox()) {
      throw new IllegalArgumentException(
          "bind: rank " + rank + " of that membership is not this group of job " + job);
    }
    for (Membership.Member member : membership.getMembersList()) {
      if (member.getWorker() < 0 || member.getWorker() >= membership.getWorkersCount()) {
        throw new IllegalArgumentException(
            "bind: the membership has no worker numbered " + member.getWorker());
      }
    }
    backend.bind(membership, rank);
    seat = new Seat("job \"%s\", group %s".formatted(job, membership.getName()), rank, size);
  }

  private static Membership parse(ByteString membership) {
    try {
      return Membership.parseFrom(membership);
    } catch (InvalidProtocolBufferException e) {
      throw new IllegalArgumentException("bind: that is no membership: " + e.getMessage(), e);
    }
  }

  /** Returns the back end, which must be ready for operations. */
  GroupBackend bound() {
    var _ = seat();
    return backend;
  }

  /** Decodes a call and checks it. */
  Call decode(CallSpec spec, Function<CallSpec.Elements, Buffer> buffers) {
    Seat own = seat();
    Call call = CallCodec.decode(spec, buffers);
    CallChecks.check(call, own.rank(), own.size());
    return call;
  }

  /** Fails the group on every member, because this worker refused one of the rank's operations. */
  void abort(Throwable refusal) {
    Seat own = seat;
    if (own != null) {
      String message =
          "%s: rank %d aborted the group: %s".formatted(own.group(), own.rank(), refusal);
      backend.abort(Failures.of(Failure.Kind.KIND_RANK_FAILED, message, List.of(own.rank())));
    }
  }

  private Seat seat() {
    Seat own = seat;
    if (own == null) {
      throw new IllegalStateException("the group is not bound yet");
    }
    return own;
  }
}
