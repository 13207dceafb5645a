package io.tutti.internal.coordinator.state;

import com.google.common.collect.LinkedHashMultiset;
import com.google.common.collect.Multiset;
import io.tutti.internal.proto.LaunchMark;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What some ranks have said of the launch that started them, by which another's are known. */
final class Launch {
  /** By source. Counted, so that a rank that withdraws takes back only its own word. */
  private final Map<String, Multiset<String>> values = new LinkedHashMap<>();

  Launch(List<LaunchMark> marks) {
    add(marks);
  }

  void add(List<LaunchMark> marks) {
    for (LaunchMark mark : marks) {
      values
          .computeIfAbsent(mark.getSource(), source -> LinkedHashMultiset.create())
          .addAll(mark.getValuesList());
    }
  }

  void remove(List<LaunchMark> marks) {
    for (LaunchMark mark : marks) {
      values.computeIfPresent(
          mark.getSource(),
          (source, known) -> {
            mark.getValuesList().forEach(known::remove);
            return known.isEmpty() ? null : known;
          });
    }
  }

  /** Says how a rank's marks show it to be of another launch, if they do. */
  Optional<String> contradiction(List<LaunchMark> marks) {
    for (LaunchMark mark : marks) {
      Multiset<String> known = values.get(mark.getSource());
      if (known != null && mark.getValuesList().stream().noneMatch(known::contains)) {
        return Optional.of(
            "its %s is %s, but the job's is %s"
                .formatted(mark.getSource(), mark.getValues(0), known.iterator().next()));
      }
    }
    return Optional.empty();
  }

  List<LaunchMark> marks() {
    return values.entrySet().stream()
        .map(
            entry ->
                LaunchMark.newBuilder()
                    .setSource(entry.getKey())
                    .addAllValues(entry.getValue().elementSet())
                    .build())
        .toList();
  }
}
