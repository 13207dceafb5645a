package io.tutti.internal.timeline;

import static java.util.Comparator.comparingLong;

import io.tutti.internal.client.trace.TraceFile.Entry;
import io.tutti.internal.client.trace.TraceFormat.Label;
import io.tutti.internal.client.trace.TraceFormat.Outcome;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BinaryOperator;

/**
 * Finds how long each call waited: until the last rank began its collective, or the other rank
 * began the message's other half. It is told of every call first, and then asked about them in the
 * same order.
 */
final class Arrivals {
  /** When a world rank began a call. */
  record Start(long nanos, int rank) {}

  private record Collective(long groupId, long number) {}

  private record Meeting(long groupId, String name) {}

  private record Route(long groupId, int from, int to, int tag) {}

  /** The starts of the sends or the receives on one route, in order. */
  private static final class Halves {
    final List<Long> starts = new ArrayList<>();

    /** Whether earlier ones may have been overwritten. */
    boolean cut;

    int asked;
  }

  private final Map<Collective, Start> lastToBegin = new HashMap<>();
  private final Map<Meeting, NavigableMap<Long, Integer>> meetings = new HashMap<>();
  private final Map<Route, Halves> sends = new HashMap<>();
  private final Map<Route, Halves> receives = new HashMap<>();

  void add(int rank, Entry call, long startNanos, boolean traceIsCut) {
    Label label = call.label();
    switch (label.role()) {
      case COLLECTIVE ->
          lastToBegin.merge(
              new Collective(label.groupId(), call.collective()),
              new Start(startNanos, rank),
              BinaryOperator.maxBy(comparingLong(Start::nanos)));
      case MEETING ->
          meetings
              .computeIfAbsent(new Meeting(label.groupId(), label.name()), _ -> new TreeMap<>())
              .put(startNanos, rank);
      case MESSAGE -> {
        if (call.outcome() == Outcome.DONE) {
          Halves own =
              (isSend(label) ? sends : receives)
                  .computeIfAbsent(route(rank, label), _ -> new Halves());
          own.starts.add(startNanos);
          own.cut = traceIsCut;
        }
      }
    }
  }

  /** Returns the last start that a call which ended well may have waited for, if any is known. */
  Optional<Start> awaitedBy(int rank, Entry call, long endNanos) {
    Label label = call.label();
    Optional<Start> start =
        switch (label.role()) {
          case COLLECTIVE ->
              Optional.ofNullable(
                  lastToBegin.get(new Collective(label.groupId(), call.collective())));
          case MEETING ->
              Optional.ofNullable(meetings.get(new Meeting(label.groupId(), label.name())))
                  .map(starts -> starts.floorEntry(endNanos))
                  .map(last -> new Start(last.getKey(), last.getValue()));
          case MESSAGE -> otherHalf(rank, label);
        };
    // A root or a sender may be done before the others begin.
    return start.filter(it -> it.nanos() <= endNanos);
  }

  private Optional<Start> otherHalf(int rank, Label label) {
    Route route = route(rank, label);
    Halves own = (isSend(label) ? sends : receives).get(route);
    Halves other = (isSend(label) ? receives : sends).get(route);
    if (own == null || other == null) {
      return Optional.empty();
    }
    // Where the beginning is lost, the ends are what match.
    int index = own.asked++ + (own.cut || other.cut ? other.starts.size() - own.starts.size() : 0);
    return index >= 0 && index < other.starts.size()
        ? Optional.of(new Start(other.starts.get(index), isSend(label) ? route.to() : route.from()))
        : Optional.empty();
  }

  private static boolean isSend(Label message) {
    return message.to() != Label.NOBODY;
  }

  private static Route route(int rank, Label message) {
    return isSend(message)
        ? new Route(message.groupId(), rank, message.to(), message.tag())
        : new Route(message.groupId(), message.from(), rank, message.tag());
  }
}
