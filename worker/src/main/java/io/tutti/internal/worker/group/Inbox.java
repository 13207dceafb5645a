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
  private @Nullable Message[] first = {};
  private @Nullable Message[] last = {};
  private int[] counts = {};
  private int total;

  public Inbox(Members members) {
    this.members = members;
  }

  public boolean isEmpty() {
    return total == 0;
  }

  public void add(Message message) {
    if (first.length == 0) {
      first = new Message[members.size()];
      last = new Message[members.size()];
      counts = new int[members.size()];
    }
    int rank = message.from().rank;
    message.next = null;
    if (first[rank] == null) {
      first[rank] = message;
    } else {
      requireNonNull(last[rank]).next = message;
    }
    last[rank] = message;
    total++;
    if (++counts[rank] > MOST_UNUSED_MESSAGES) {
      message.detach();
      throw new ProtocolException("it ran too far ahead");
    }
  }

  /** Returns a rank's earliest message. */
  public @Nullable Message peek(int rank) {
    return total == 0 ? null : first[rank];
  }

  public Message remove(int rank) {
    Message message = requireNonNull(first[rank]);
    first[rank] = message.next;
    counts[rank]--;
    total--;
    return message;
  }

  /** Finds a message that disagrees with a call, even from a rank that the call never reads. */
  public @Nullable Message findDisagreeing(long sequence, Fingerprint call) {
    List<Peer> peers = members.known();
    for (int index = 0; total > 0 && index < peers.size(); index++) {
      Message message = first[peers.get(index).rank];
      if (message != null && message.sequence <= sequence && !message.isFor(sequence, call)) {
        return message;
      }
    }
    return null;
  }

  public void discardAll() {
    for (int rank = 0; total > 0; rank++) {
      while (first[rank] != null) {
        remove(rank).discard();
      }
    }
  }
}
