package io.tutti.internal.worker.group;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.link.frame.ProtocolException;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The messages of a group's collectives that have arrived and are not in use, by sender. */
public final class Inbox {
  /** More messages than credit lets one member send ahead of their use. */
  public static final int MOST_UNUSED_MESSAGES = 16_384;

  private final Members members;

  // By the senders' places.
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
    int place = message.from().place;
    if (place >= first.length) {
      int room = Math.min(members.size(), 2 * members.known().size());
      first = Arrays.copyOf(first, room);
      last = Arrays.copyOf(last, room);
      counts = Arrays.copyOf(counts, room);
    }
    message.next = null;
    if (first[place] == null) {
      first[place] = message;
    } else {
      requireNonNull(last[place]).next = message;
    }
    last[place] = message;
    total++;
    if (++counts[place] > MOST_UNUSED_MESSAGES) {
      message.detach();
      throw new ProtocolException("it ran too far ahead");
    }
  }

  /** Returns a peer's earliest message. */
  public @Nullable Message peek(Peer from) {
    return total == 0 || from.place >= first.length ? null : first[from.place];
  }

  public boolean hasFrom(int rank) {
    return members.isKnown(rank) && peek(members.peer(rank)) != null;
  }

  public Message remove(Peer from) {
    Message message = requireNonNull(first[from.place]);
    first[from.place] = message.next;
    counts[from.place]--;
    total--;
    return message;
  }

  /** Finds a message that disagrees with a call, even from a rank that the call never reads. */
  public @Nullable Message findDisagreeing(long sequence, Fingerprint call) {
    List<Peer> peers = members.known();
    for (int index = 0; total > 0 && index < peers.size(); index++) {
      Message message = peek(peers.get(index));
      if (message != null && message.sequence <= sequence && !message.isFor(sequence, call)) {
        return message;
      }
    }
    return null;
  }

  public void discardAll() {
    for (int index = 0; total > 0; index++) {
      Peer from = members.known().get(index);
      while (peek(from) != null) {
        remove(from).discard();
      }
    }
  }
}
