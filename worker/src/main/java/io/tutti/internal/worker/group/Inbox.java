package io.tutti.internal.worker.group;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.link.frame.ProtocolException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The messages of a group's collectives that have arrived and are not in use, by sender. */
public final class Inbox {
  /** More messages than credit lets one member send ahead of their use. */
  public static final int MOST_UNUSED_MESSAGES = 16_384;

  private final Members members;
  private int total;

  public Inbox(Members members) {
    this.members = members;
  }

  public boolean isEmpty() {
    return total == 0;
  }

  public void add(Message message) {
    Peer from = message.from();
    message.next = null;
    if (from.firstUnused == null) {
      from.firstUnused = message;
    } else {
      requireNonNull(from.lastUnused).next = message;
    }
    from.lastUnused = message;
    total++;
    if (++from.unusedCount > MOST_UNUSED_MESSAGES) {
      message.detach();
      throw new ProtocolException("it ran too far ahead");
    }
  }

  /** Returns a peer's earliest message. */
  public @Nullable Message peek(Peer from) {
    return from.firstUnused;
  }

  public boolean hasFrom(int rank) {
    return members.isKnown(rank) && members.peer(rank).firstUnused != null;
  }

  public Message remove(Peer from) {
    Message message = requireNonNull(from.firstUnused);
    from.firstUnused = message.next;
    from.unusedCount--;
    total--;
    return message;
  }

  /** Finds a message that disagrees with a call, even from a rank that the call never reads. */
  public @Nullable Message findDisagreeing(long sequence, Fingerprint call) {
    List<Peer> peers = members.known();
    for (int index = 0; total > 0 && index < peers.size(); index++) {
      Message message = peers.get(index).firstUnused;
      if (message != null && message.sequence <= sequence && !message.isFor(sequence, call)) {
        return message;
      }
    }
    return null;
  }

  public void discardAll() {
    for (int index = 0; total > 0; index++) {
      Peer from = members.known().get(index);
      while (from.firstUnused != null) {
        remove(from).discard();
      }
    }
  }
}
