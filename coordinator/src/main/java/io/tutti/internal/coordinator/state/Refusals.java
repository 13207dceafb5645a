package io.tutti.internal.coordinator.state;

import static java.util.stream.Collectors.joining;

import com.google.errorprone.annotations.FormatMethod;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Units;
import java.time.Duration;
import java.util.List;

/** Words the coordinator's failures. */
final class Refusals {
  private static final int MAX_LISTED_RANKS = 16;

  private Refusals() {}

  @FormatMethod
  static FailureException badArgument(String format, Object... values) {
    return of(Failure.Kind.KIND_BAD_ARGUMENT, List.of(), format, values);
  }

  @FormatMethod
  static FailureException closed(String format, Object... values) {
    return of(Failure.Kind.KIND_CLOSED, List.of(), format, values);
  }

  @FormatMethod
  static FailureException mismatch(String format, Object... values) {
    return of(Failure.Kind.KIND_MISMATCH, List.of(), format, values);
  }

  @FormatMethod
  static FailureException rankFailed(List<Integer> ranks, String format, Object... values) {
    return of(Failure.Kind.KIND_RANK_FAILED, ranks, format, values);
  }

  @FormatMethod
  static FailureException timeout(List<Integer> ranks, String format, Object... values) {
    return of(Failure.Kind.KIND_TIMEOUT, ranks, format, values);
  }

  @FormatMethod
  static FailureException other(String format, Object... values) {
    return of(Failure.Kind.KIND_OTHER, List.of(), format, values);
  }

  static void checkVersion(String who, int version) {
    if (version != Protocol.VERSION) {
      throw other(
          "%s speaks protocol version %s, but the coordinator (Tutti %s) speaks version %s: run"
              + " matching releases",
          who, version, Protocol.release(), Protocol.VERSION);
    }
  }

  /** Returns "rank 2" or "ranks 1, 3", cut short if there are many. */
  static String ranks(List<Integer> ranks) {
    String listed =
        ranks.stream().limit(MAX_LISTED_RANKS).map(String::valueOf).collect(joining(", "));
    int more = ranks.size() - MAX_LISTED_RANKS;
    return (ranks.size() == 1 ? "rank " : "ranks ")
        + listed
        + (more > 0 ? " and " + more + " more" : "");
  }

  static String who(JoinRequest request) {
    return "rank " + request.getRank() + " of job \"" + request.getJob() + "\"";
  }

  static String duration(long millis) {
    return Units.formatDuration(Duration.ofMillis(Math.max(0, millis)));
  }

  @FormatMethod
  private static FailureException of(
      Failure.Kind kind, List<Integer> ranks, String format, Object... values) {
    return new FailureException(
        Failure.newBuilder()
            .setKind(kind)
            .setMessage(String.format(format, values))
            .addAllRanks(ranks)
            .build());
  }
}
