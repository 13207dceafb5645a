package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.group.Fingerprint;
import io.tutti.internal.worker.group.Inbox;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Message;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Finds out whether every rank has a collective's tensors on a GPU, so that all choose the same
 * schedule. Each rank's first message to each other has one byte if it has, and none if not.
 */
final class DevicePoll {
  private static final MemorySegment ONE_BYTE = MemorySegment.ofArray(new byte[1]);

  private final Members members;
  private final Inbox inbox;
  private final Function<Peer, @Nullable Message> nextFrom;
  private final boolean onGpu;
  private boolean unanimous;
  private int told;
  private int heard;

  /** Takes what returns a peer's next message, if it has come, once that has been checked. */
  DevicePoll(
      Members members, Inbox inbox, Function<Peer, @Nullable Message> nextFrom, boolean onGpu) {
    this.members = members;
    this.inbox = inbox;
    this.nextFrom = nextFrom;
    this.onGpu = onGpu;
    unanimous = onGpu;
  }

  /** Returns whether it is over. */
  boolean advance(long sequence, Fingerprint call) {
    for (; told < members.size(); told++) {
      if (told != members.rank() && !tell(members.peer(told), sequence, call)) {
        return false;
      }
    }
    for (; heard < members.size(); heard++) {
      if (heard != members.rank()) {
        Message vote = nextFrom.apply(members.peer(heard));
        if (vote == null) {
          return false;
        }
        unanimous &= vote.bytes == 1;
        inbox.remove(vote.from()).finish();
      }
    }
    return true;
  }

  private boolean tell(Peer peer, long sequence, Fingerprint call) {
    members.requireFor(sequence, call, peer);
    Frame header = peer.frame(FrameType.SHARE, sequence, call.signature(), call.extent());
    return peer.trySend(header, ONE_BYTE, 0, onGpu ? 1 : 0);
  }

  boolean isUnanimous() {
    return unanimous;
  }

  boolean hasToldAll() {
    return told == members.size();
  }

  List<Integer> awaited() {
    return members.ranks(rank -> rank != members.rank() && rank >= heard && !inbox.hasFrom(rank));
  }
}
