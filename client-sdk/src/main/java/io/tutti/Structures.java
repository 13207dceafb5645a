package io.tutti;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.collect.Sets;
import com.google.common.hash.Hashing;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Guise;
import io.tutti.internal.spi.Kind;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Checks that all ranks give {@link Nested} the same call and the same structure. */
final class Structures {
  private static final String CALL = "the call";
  private static final char SEPARATOR = '\t';

  private Structures() {}

  /**
   * Compares hashes, and exchanges whole descriptions only to explain a difference.
   *
   * @param paths what is at each path. No path holds a line break or a lone surrogate, and no value
   *     a tab.
   */
  static void agree(Group group, Exchange exchange, String call, Map<String, String> paths) {
    String own =
        paths.entrySet().stream()
            .map(entry -> "\n" + entry.getKey() + SEPARATOR + entry.getValue())
            .collect(Collectors.joining("", CALL + SEPARATOR + call, ""));
    long hash = Hashing.farmHashFingerprint64().hashString(own, UTF_8).asLong();
    long[] extremes = {hash, ~hash};
    exchange.run(
        new Call(Kind.ALL_REDUCE, null, ArrayRange.of(extremes).span(), ReduceOp.MAX, 0, 0));
    if (extremes[0] != ~extremes[1]) {
      List<String> all = group.objects(Codec.strings()).allGather(exchange, Guise.NESTED, own);
      throw exchange.mismatch(call + ": " + firstDifference(all));
    }
  }

  private static String firstDifference(List<String> descriptions) {
    Map<String, String> first = parse(descriptions.get(0));
    for (int rank = 1; rank < descriptions.size(); rank++) {
      Map<String, String> other = parse(descriptions.get(rank));
      for (String path : Sets.union(first.keySet(), other.keySet())) {
        String expected = first.getOrDefault(path, "missing");
        String found = other.getOrDefault(path, "missing");
        if (!expected.equals(found)) {
          return "%s is %s on rank 0, but %s on rank %s".formatted(path, expected, found, rank);
        }
      }
    }
    return "the ranks' structures differ";
  }

  private static Map<String, String> parse(String description) {
    Map<String, String> paths = new LinkedHashMap<>();
    for (String line : Splitter.on('\n').split(description)) {
      int split = line.lastIndexOf(SEPARATOR);
      paths.put(line.substring(0, Math.max(0, split)), line.substring(split + 1));
    }
    return paths;
  }
}
