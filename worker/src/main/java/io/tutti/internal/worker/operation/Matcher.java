package io.tutti.internal.worker.operation;

import io.tutti.internal.spi.Call;
import io.tutti.internal.worker.group.Message;

/** Pairs a group's receives with its messages, each in the order that it came. */
public final class Matcher {
  /** A receive. Its source and tag, either of which may be any, stay as they are while it waits. */
  interface Taker {
    int source();

    int tag();

    /** Takes a message that it accepts, which may still lie in its link. */
    void take(Message message, boolean justArrived);
  }

  private final MatchQueue<Taker> posted = new MatchQueue<>(Matcher::keys);
  private final MatchQueue<Message> unexpected = new MatchQueue<>(Matcher::keys);

  void post(Taker receive) {
    Message message =
        unexpected.removeFirst(receive, Matcher::keys, (found, taker) -> accepts(taker, found));
    if (message == null) {
      posted.add(receive);
    } else {
      message.from().unmatchedSends--;
      receive.take(message, false);
    }
  }

  void withdraw(Taker receive) {
    posted.remove(receive);
  }

  public void arrive(Message message) {
    Taker receive = posted.removeFirst(message, Matcher::keys, Matcher::accepts);
    if (receive == null) {
      message.from().unmatchedSends++;
      unexpected.add(message);
    } else {
      receive.take(message, true);
    }
  }

  boolean isEmpty() {
    return posted.isEmpty() && unexpected.isEmpty();
  }

  public void discardAll() {
    unexpected.removeAll().forEach(Message::discard);
  }

  private static boolean accepts(Taker receive, Message message) {
    return (receive.source() == Call.ANY || receive.source() == message.from().rank)
        && (receive.tag() == Call.ANY || receive.tag() == (int) message.sequence);
  }

  private static long[] keys(Taker receive) {
    return new long[] {key(receive.source(), receive.tag())};
  }

  /** Returns the keys of every receive that would accept it. */
  private static long[] keys(Message message) {
    int source = message.from().rank;
    int tag = (int) message.sequence;
    return new long[] {
      key(source, tag), key(source, Call.ANY), key(Call.ANY, tag), key(Call.ANY, Call.ANY)
    };
  }

  private static long key(int source, int tag) {
    return (long) source << Integer.SIZE | Integer.toUnsignedLong(tag);
  }
}
