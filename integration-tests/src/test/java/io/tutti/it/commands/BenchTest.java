package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import com.google.common.base.Splitter;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

final class BenchTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void tabulatesEveryOperationByDefault() {
    Child bench = rig.tutti("bench", "--sizes", "1K").succeed();

    List<String> lines = bench.out().lines().toList();
    assertThat(lines.getFirst())
        .matches("op +size +calls +seconds +ms/call +MiB/s +algbw GB/s +busbw GB/s +data +check");
    assertThat(lines.subList(1, lines.size()))
        .allMatch(line -> line.matches(".* live (tensors|arrays) +ok"))
        .map(line -> line.substring(0, line.indexOf(' ')))
        .containsExactlyElementsOf(
            Splitter.on(' ')
                .split(
                    "barrier sendrecv broadcast reduce allreduce scatter gather allgather"
                        + " reducescatter alltoall"));
    assertThat(bench.err()).isEmpty();
  }

  @Test
  void sweepsThroughputOnBytesWithFixedCallCounts() {
    Child bench =
        rig.tutti("bench", "--ops", "broadcast,sendrecv,reduce,allreduce,scatter,gather,allgather")
            .args("--type", "uint8", "--sizes", "512K..1M", "--calls", "100,1000")
            .args("--idle", "--format", "csv")
            .optimized()
            .succeed();

    List<String> lines = bench.out().lines().toList();
    assertThat(lines.getFirst())
        .isEqualTo(
            "op,type,device,mode,ranks,bytes,calls,seconds,ms_per_call,mib_per_s,algbw_gb_per_s,"
                + "busbw_gb_per_s,check,data,memory");
    assertThat(lines.subList(1, lines.size()))
        .hasSize(7 * 2 * 2)
        .allMatch(
            line ->
                line.matches(
                    "\\w+,uint8,cpu,plan,2,(524288|1048576),1000?(,[\\d.]+){5},ok,idle,tensor"));
  }

  @Test
  void writesJsonWithTheBandwidthsOfNcclTests() {
    Child bench =
        rig.tutti("bench", "-n", "3", "--ops", "all-reduce,allGather,sendrecv", "--sizes", "4000")
            .args("--calls", "20", "--mode", "plan", "--arrays")
            .args("--transport", "tcp", "--format", "json")
            .succeed();

    JsonArray cells = JsonParser.parseString(bench.out()).getAsJsonArray();
    assertThat(cells).hasSize(3);
    assertBandwidths(cells.get(0), 4000, 4.0 / 3);
    assertBandwidths(cells.get(1), 3 * 4000, 2.0 / 3);
    assertBandwidths(cells.get(2), 4000, 1);
  }

  @Test
  void showsProgressOnATerminal() {
    // script gives its command a terminal, and copies what appears there.
    Child bench =
        rig.command(Project.tool("script", "bsdutils").toString(), "--quiet", "--return")
            .args("--command", "./tutti bench -n 1 --ops reduce --sizes 8 >/dev/null", "/dev/null")
            .env("TUTTI_JAVA_HOME", Project.java25Home().toString())
            .env("TUTTI_SKIP_BUILD", "1")
            .succeed();

    assertThat(bench.out()).contains("[1/1] reduce of 8 B").endsWith("\r\033[K");
  }

  @Test
  void namesADeviceThatIsMissing() {
    Child bench = rig.tutti("bench", "-n", "1", "--device", "cuda:99").run();

    assertThat(bench.exitCode()).isEqualTo(1);
    assertThat(bench.out()).isEmpty();
    assertThat(bench.err()).contains("cuda:99").doesNotContain("\tat ");
  }

  @Test
  void takesArraysWhereTensorsCannotBeViewed() {
    Child bench =
        rig.tutti("bench", "--coordinator", rig.daemons(1).address(), "--ops", "allreduce")
            .args("--sizes", "1K", "--calls", "1")
            .env("TUTTI_SHM_DIR", rig.folder().toString()) // as if on another host
            .succeed();

    assertThat(bench.out()).containsPattern("allreduce .* live arrays +ok");
  }

  @Test
  void refusesArraysOnAGpu() {
    Child bench = rig.tutti("bench", "--arrays", "--device", "cuda").run();

    assertThat(bench.exitCode()).isEqualTo(2);
    assertThat(bench.err()).contains("--arrays are on the CPU");
  }

  private static void assertBandwidths(JsonElement element, double bytes, double busFactor) {
    JsonObject cell = element.getAsJsonObject();
    double seconds = cell.get("seconds").getAsDouble() / 20;
    assertThat(cell.get("check").getAsString()).isEqualTo("ok");
    assertThat(Stream.of("mode", "data", "memory").map(name -> cell.get(name).getAsString()))
        .containsExactly("plan", "live", "array");
    assertFigure(cell, "ms_per_call", seconds * 1e3);
    assertFigure(cell, "mib_per_s", 4000 / seconds / (1 << 20));
    assertFigure(cell, "algbw_gb_per_s", bytes / seconds / 1e9);
    assertFigure(cell, "busbw_gb_per_s", bytes / seconds / 1e9 * busFactor);
  }

  private static void assertFigure(JsonObject cell, String name, double expected) {
    assertThat(cell.get(name).getAsDouble()).as(name).isCloseTo(expected, withinPercentage(0.01));
  }
}
