package io.tutti.internal.worker.schedule;

import com.google.common.base.Splitter;
import io.tutti.internal.spi.Kind;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Chooses a collective's algorithm: the one that a setting forces, or else the table's.
 *
 * <p>A choice never depends on the rank or on uneven counts, so all ranks reach the same one.
 */
public final class Selection {
  private static final long KIB = 1024;

  /** Up to this size, a message costs more to start than to move. */
  private static final long SMALL_BYTES = 4 * KIB;

  /** On one host, a smaller piece for each rank is not worth a message between every two. */
  private static final long LEAST_PIECE_BYTES = 256;

  /** The most that the table lets a tree collect on one rank. */
  private static final long TREE_BYTES = 32 * KIB * KIB;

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

  /** Returns an algorithm that supports the problem, which must be a collective. */
  public Algorithm choose(Problem problem, Placement where) {
    Algorithm algorithm = forced.get(problem.kind());
    return algorithm != null && algorithm.supports(problem) ? algorithm : table(problem, where);
  }

  private static Algorithm table(Problem problem, Placement where) {
    int size = problem.size();
    long bytes = problem.bytes();
    boolean oneHost = where.oneHost();
    // With few ranks, a message to each is quicker than the hops of a tree.
    boolean few = size <= (oneHost ? 16 : 8);
    boolean small = bytes <= SMALL_BYTES;
    boolean manySmall = !few && small && problem.isEven() && bytes * size <= TREE_BYTES;
    // Large enough that a piece for each rank is still worth a message.
    boolean large = bytes >= Math.max(128 * KIB, 2 * SMALL_BYTES * size);

    return switch (problem.kind()) {
      case BARRIER ->
          oneHost && size <= 8 ? Algorithm.BARRIER_DIRECT : Algorithm.BARRIER_DISSEMINATION;
      case BROADCAST -> {
        if (size <= 2 || (oneHost && !small) || (few && small)) {
          yield Algorithm.BROADCAST_DIRECT;
        }
        yield large ? Algorithm.BROADCAST_SCATTER_ALL_GATHER : Algorithm.BROADCAST_TREE;
      }
      case REDUCE -> {
        if (large && size > (oneHost ? 3 : 2)) {
          yield Algorithm.REDUCE_SHARED;
        }
        yield manySmall ? Algorithm.REDUCE_TREE : Algorithm.REDUCE_DIRECT;
      }
      case ALL_REDUCE -> {
        if (size == 1 || (size == 2 && !oneHost && bytes <= 128 * KIB)) {
          yield Algorithm.ALL_REDUCE_EXCHANGE;
        }
        // Beyond this, the cost model has extra bytes outweigh a second message to every rank.
        long wholeBytes = oneHost ? Math.max(SMALL_BYTES, LEAST_PIECE_BYTES * size) : 32 * KIB;
        if (bytes > Math.min(wholeBytes, TREE_BYTES / size)) {
          yield Algorithm.ALL_REDUCE_SCATTER_GATHER;
        }
        yield manySmall || size > 24 ? Algorithm.ALL_REDUCE_TREE : Algorithm.ALL_REDUCE_EXCHANGE;
      }
      case GATHER -> manySmall ? Algorithm.GATHER_TREE : Algorithm.GATHER_DIRECT;
      case SCATTER -> manySmall ? Algorithm.SCATTER_TREE : Algorithm.SCATTER_DIRECT;
      case ALL_GATHER -> manySmall ? Algorithm.ALL_GATHER_BRUCK : Algorithm.ALL_GATHER_DIRECT;
      case REDUCE_SCATTER -> Algorithm.REDUCE_SCATTER_DIRECT;
      case ALL_TO_ALL -> Algorithm.ALL_TO_ALL_DIRECT;
      case SCAN, EXCLUSIVE_SCAN -> {
        boolean inclusive = problem.kind() == Kind.SCAN;
        Algorithm chain = inclusive ? Algorithm.SCAN_CHAIN : Algorithm.EXCLUSIVE_SCAN_CHAIN;
        if (size > 2 && !(small && size <= 64) && chain.supports(problem)) {
          yield chain;
        }
        yield inclusive ? Algorithm.SCAN_DIRECT : Algorithm.EXCLUSIVE_SCAN_DIRECT;
      }
      default ->
          throw new IllegalArgumentException(problem.kind().method() + " is not a collective");
    };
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
