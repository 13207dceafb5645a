package io.tutti.internal.worker.schedule;

import com.google.common.base.Splitter;
import io.tutti.internal.spi.Kind;
import java.util.Arrays;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Chooses a collective's algorithm: the one that a setting forces, or else the cheapest.
 *
 * <p>A choice never depends on the rank, so all ranks reach the same one.
 */
public final class Selection {
  private final Map<Kind, Algorithm> forced;

  private Selection(Map<Kind, Algorithm> forced) {
    this.forced = forced;
  }

  /**
   * Reads a list of forced choices, such as {@code allreduce=exchange,broadcast=tree}. It may be
   * empty. Case, spaces round a name, and hyphens or underscores within one are ignored.
   *
   * @throws IllegalArgumentException if it is malformed; the message lists the valid names
   */
  public static Selection parse(String forced) {
    Map<Kind, Algorithm> choices = new EnumMap<>(Kind.class);
    for (String entry : Splitter.on(',').trimResults().omitEmptyStrings().split(forced)) {
      Algorithm algorithm = parseEntry(entry);
      Algorithm earlier = choices.put(algorithm.kind(), algorithm);
      if (earlier != null && earlier != algorithm) {
        throw new IllegalArgumentException(
            "two algorithms are forced for %s: %s and %s; keep one"
                .formatted(name(algorithm.kind()), earlier.label(), algorithm.label()));
      }
    }
    return new Selection(choices);
  }

  /** Joins several workers' lists. Where two differ, the earlier holds. */
  public static Selection ofAll(List<String> lists) {
    Map<Kind, Algorithm> choices = new EnumMap<>(Kind.class);
    lists.stream().distinct().forEach(list -> parse(list).forced.forEach(choices::putIfAbsent));
    return new Selection(choices);
  }

  /** Returns an algorithm that supports the problem, which must be a collective. */
  public Algorithm choose(Problem problem, Placement where) {
    Algorithm algorithm = forced.get(problem.kind());
    if (algorithm != null && algorithm.supports(problem)) {
      return algorithm;
    }
    CostModel model = new CostModel(problem, where);
    return Arrays.stream(Algorithm.values())
        .filter(candidate -> candidate.supports(problem))
        .min(Comparator.comparingDouble(model::micros))
        .orElseThrow();
  }

  /**
   * Returns the algorithm for when all tensors are on one host's GPUs, where a step costs far more
   * than its bytes. Returns null if the usual choice has as few steps.
   */
  public @Nullable Algorithm chooseForGpus(Problem problem) {
    Algorithm fewestSteps =
        switch (problem.kind()) {
          case REDUCE -> Algorithm.REDUCE_DIRECT;
          case ALL_REDUCE -> Algorithm.ALL_REDUCE_SCATTER_GATHER;
          case SCAN -> Algorithm.SCAN_DIRECT;
          case EXCLUSIVE_SCAN -> Algorithm.EXCLUSIVE_SCAN_DIRECT;
          default -> null;
        };
    if (fewestSteps == null || problem.bytes() <= problem.size() * Pieces.CACHED_BYTES) {
      return null;
    }
    Algorithm algorithm = forced.get(problem.kind());
    return algorithm != null && algorithm.supports(problem) ? algorithm : fewestSteps;
  }

  private static Algorithm parseEntry(String entry) {
    for (Algorithm algorithm : Algorithm.values()) {
      if (plain(entry).equals(plain(name(algorithm.kind()) + "=" + algorithm.label()))) {
        return algorithm;
      }
    }
    String valid =
        Arrays.stream(Kind.values())
            .filter(Kind::collective)
            .map(kind -> name(kind) + "=" + labels(kind))
            .collect(Collectors.joining(", "));
    throw new IllegalArgumentException(
        "cannot force the algorithm \"" + entry + "\"; the choices are " + valid);
  }

  private static String labels(Kind kind) {
    return Arrays.stream(Algorithm.values())
        .filter(algorithm -> algorithm.kind() == kind)
        .map(Algorithm::label)
        .collect(Collectors.joining("|"));
  }

  private static String name(Kind kind) {
    return kind.method().toLowerCase(Locale.ROOT);
  }

  private static String plain(String text) {
    return text.toLowerCase(Locale.ROOT).replaceAll("[-_\\s]", "");
  }
}
