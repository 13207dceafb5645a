package io.tutti.it.operations;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.GsonBuilder;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.Strictness;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

final class TraceTest {
  private static final int KEPT_CALLS = 65_536;

  @RegisterExtension final Rig rig = new Rig();

  @Tag("namespaces")
  @Test
  void everyCallIsShownOnOneClockEvenWhereRanksHaveClocksOfTheirOwn() {
    Path folder = rig.folder().resolve("my traces");
    Daemons daemons = rig.daemons(1);
    Function<Integer, Launch> rank =
        number ->
            rig.java25(TracedProgram.class, "0")
                .env(
                    Map.of(
                        "TUTTI_COORDINATOR",
                        daemons.address(),
                        "TUTTI_JOB",
                        "traced",
                        "TUTTI_TRACE",
                        folder.toString()))
                .env(Map.of("RANK", number.toString(), "WORLD_SIZE", "2"));
    Child shifted =
        rank.apply(1)
            .prefix(
                "unshare",
                "--user",
                "--map-current-user",
                "--time",
                "--monotonic",
                "1000",
                "--fork")
            .start();
    rank.apply(0).succeed();
    assertThat(shifted.exitCode()).isZero();

    List<JsonObject> events = merge(folder);
    assertThat(calls(events, 0).map(event -> text(event, "name")))
        .containsExactly(
            "duplicate",
            "allReduce",
            "recv",
            "barrier",
            "broadcast",
            "send",
            "allGather(objects)",
            "allGather",
            "recv",
            "barrier(\"end\")");
    JsonObject early = call(events, 0, "allReduce");
    JsonObject late = call(events, 1, "allReduce");
    assertThat(args(early).toString())
        .contains("\"bytes\":65536", "\"waited_for\":1", "\"collective\":1", "FLOAT32", "SUM");
    assertThat(number(late, "ts"))
        .isBetween(number(early, "ts"), number(early, "ts").add(number(early, "dur")));
    assertThat(number(args(early), "wait_us"))
        .isEqualByComparingTo(number(late, "ts").subtract(number(early, "ts")));
    assertThat(number(args(late), "wait_us")).isZero();
    assertThat(args(call(events, 0, "recv")).toString())
        .contains("\"bytes\":20", "\"from\":1", "\"tag\":5", "halo \\\"é\\\"");
    assertThat(args(call(events, 1, "broadcast")).toString()).contains("\"times\":3", "\"root\":1");
    assertThat(args(call(events, 1, "allGather")).toString()).contains("\"collective\":9");
    assertThat(calls(events, 1).map(event -> args(event).toString()))
        .filteredOn(text -> text.contains("unfinished"))
        .singleElement()
        .asString()
        .contains("\"tag\":6");
  }

  @Test
  void aTraceKeepsTheLatestCallsInBoundedSpace() throws IOException {
    Path folder = rig.folder().resolve("traces");
    rig.tutti(
            "run", "-n", "2", "--embedded", "--class-path", "integration-tests/target/test-classes")
        .args(TracedProgram.class.getName(), "" + 3 * KEPT_CALLS)
        .env("TUTTI_TRACE", folder.toString())
        .succeed();

    try (Stream<Path> files = Files.list(folder)) {
      assertThat(files).hasSize(2).allMatch(file -> file.toFile().length() < 11 << 20);
    }
    List<JsonObject> events = merge(folder);
    assertThat(calls(events, 0)).hasSize(KEPT_CALLS);
    assertThat(number(args(call(events, 0, "allReduce")), "collective").intValue())
        .isEqualTo(3 * KEPT_CALLS + 1);
  }

  @Test
  void aBadFolderOrFileIsNamed() {
    Path file = rig.write("damaged/rank0.trace", "not a trace");
    assertThat(rig.tutti("trace", file.getParent().toString()).run().err())
        .contains("rank0.trace is not a trace");
    assertThat(rig.tutti("trace", rig.folder().toString()).run().err()).contains("holds no trace");
    assertThat(rig.java25(TracedProgram.class, "0").env("TUTTI_TRACE", file.toString()).run().err())
        .contains("cannot write a trace", "TUTTI_TRACE");
  }

  /** Also checks what the Trace Event Format asks of complete events and metadata. */
  private List<JsonObject> merge(Path folder) {
    String json = rig.tutti("trace", folder.toString()).succeed().out();
    JsonObject trace =
        new GsonBuilder()
            .setStrictness(Strictness.STRICT)
            .create()
            .fromJson(json, JsonObject.class);
    assertThat(text(trace, "displayTimeUnit")).isIn("ms", "ns");
    List<JsonObject> events =
        trace.getAsJsonArray("traceEvents").asList().stream()
            .map(JsonElement::getAsJsonObject)
            .toList();
    Map<String, Deque<BigDecimal>> openUntil = new HashMap<>();
    for (JsonObject event : events) {
      String track =
          number(event, "pid").intValueExact() + "/" + number(event, "tid").intValueExact();
      if (text(event, "ph").equals("M")) {
        assertThat(text(event, "name")).isIn("process_name", "thread_name");
        assertThat(text(args(event), "name")).isNotBlank();
        continue;
      }
      BigDecimal start = number(event, "ts");
      BigDecimal end = start.add(number(event, "dur"));
      Deque<BigDecimal> open = openUntil.computeIfAbsent(track, _ -> new ArrayDeque<>());
      open.removeIf(until -> until.compareTo(start) <= 0);
      boolean valid =
          text(event, "ph").equals("X")
              && !text(event, "name").isEmpty()
              && start.signum() >= 0
              && end.compareTo(start) >= 0;
      assertThat(valid && (open.isEmpty() || end.compareTo(open.peek()) <= 0))
          .as("%s is valid, and nests", event)
          .isTrue();
      open.push(end);
    }
    return events;
  }

  private static Stream<JsonObject> calls(List<JsonObject> events, int rank) {
    return events.stream()
        .filter(
            event -> event.has("dur") && event.has("args") && event.get("pid").getAsInt() == rank);
  }

  private static JsonObject call(List<JsonObject> events, int rank, String name) {
    return calls(events, rank)
        .filter(event -> text(event, "name").equals(name))
        .findFirst()
        .orElseThrow();
  }

  private static JsonObject args(JsonObject event) {
    return event.getAsJsonObject("args");
  }

  private static String text(JsonObject object, String key) {
    return object.get(key).getAsString();
  }

  private static BigDecimal number(JsonObject object, String key) {
    if (!object.getAsJsonPrimitive(key).isNumber()) {
      throw new AssertionError(key + " is no number in " + object);
    }
    return object.get(key).getAsBigDecimal();
  }
}
