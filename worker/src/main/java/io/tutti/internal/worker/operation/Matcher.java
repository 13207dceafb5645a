package io.tutti.internal.worker.operation;

import io.tutti.internal.spi.Call;
import io.tutti.internal.worker.group.Message;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Pairs a group's receives with its messages, each in the order that it came. */
public final class Matcher {
  /** Which messages are wanted. The source and the tag may each be any. */
  interface Filter {
    int source();

    int tag();
  }

  /** A receive, whose filter stays as it is while it waits. */
  interface Taker extends Filter {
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

  /** Returns the message that a receive would take now, and leaves it. */
  @Nullable Message peek(Filter filter) {
    return unexpected.first(filter, Matcher::keys, (found, wanted) -> accepts(wanted, found));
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

  /** Returns the messages that no receive has matched, oldest first. */
  public Stream<Message> unmatched() {
    return unexpected.stream();
  }

  public int unmatchedCount() {
    return unexpected.size();
  }

  boolean isEmpty() {
    return posted.isEmpty() && unexpected.isEmpty();
  }

  public void discardAll() {
    unexpected.removeAll().forEach(Message::discard);
  }

  private static boolean accepts(Filter receive, Message message) {
    return (receive.source() == Call.ANY || receive.source() == message.from().rank)
        && (receive.tag() == Call.ANY || receive.tag() == (int) message.sequence);
  }

  private static long[] keys(Filter receive) {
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
