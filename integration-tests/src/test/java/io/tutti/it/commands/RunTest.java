package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.common.base.Splitter;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.nio.file.Path;
import java.util.List;
import java.util.spi.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

final class RunTest {
  /** Loss and accuracy after each epoch, from PyTorch's DistributedDataParallel on Gloo. */
  private static final double[][] PYTORCH = {
    {0.6225, 0.7898}, {0.5598, 0.8121}, {0.5318, 0.8192}, {0.5150, 0.8249}, {0.5036, 0.8276}
  };

  @RegisterExtension final Rig rig = new Rig();

  @Test
  void trainsFashionMnistAsPyTorchDoes() {
    Child run =
        rig.tutti("run", "-n", "4", "client-sdk/examples/TrainFashionMnist.java")
            .args(Project.fashionMnist().toString())
            .optimized()
            .succeed();

    List<String> lines = run.out().lines().toList();
    assertThat(lines).hasSize(PYTORCH.length);
    for (int epoch = 1; epoch <= PYTORCH.length; epoch++) {
      String line = lines.get(epoch - 1);
      assertThat(line).matches("epoch " + epoch + " test loss \\S+ accuracy \\S+");
      List<String> words = Splitter.on(' ').splitToList(line);
      assertThat(Double.valueOf(words.get(4))).isCloseTo(PYTORCH[epoch - 1][0], within(0.001));
      assertThat(Double.valueOf(words.get(6))).isCloseTo(PYTORCH[epoch - 1][1], within(0.001));
    }
    assertThat(run.err()).contains("shared memory").doesNotContain("TCP", "WARN");
  }

  @Test
  void everythingAfterTheProgramIsItsOwn() {
    Child run =
        rig.tutti("run", "-n", "2", "--embedded", "--transport", "tcp", Programs.sum(rig))
            .args("--help", "-n", "a b", "--", "@pom.xml")
            .succeed();

    String arguments = "[--help, -n, a b, --, @pom.xml]";
    assertThat(run.out().lines())
        .containsExactlyInAnyOrder("0 of 2: 3 " + arguments, "1 of 2: 3 " + arguments);
    assertThat(run.err()).contains("TCP").doesNotContain("WARN");
  }

  @Test
  void runsAJar() {
    String classes = rig.folder().resolve("classes").toString();
    String jar = rig.folder().resolve("sum.jar").toString();
    tool("javac", "-cp", Project.clientClassPath(), "-d", classes, Programs.sum(rig));
    tool("jar", "--create", "--file", jar, "--main-class", "Sum", "-C", classes, ".");

    assertThat(rig.tutti("run", "-n", "1", jar, "x").succeed().out()).isEqualTo("0 of 1: 1 [x]\n");
  }

  @Test
  void passesOutputInWholeLinesAndInputToRank0() {
    Path program =
        rig.write(
            "Talk.java",
            """
            void main() {
              String rank = System.getenv("LOCAL_RANK");
              for (int piece = 1; piece <= 20_000; piece++) {
                System.out.print(piece % 100 == 0 ? rank + "\\n" : rank);
              }
              System.err.print(rank + System.getProperty("verb") + IO.readln());
            }
            """);

    Child run = rig.tutti("run", "-n", "2", "--embedded", "-J-Dverb= read ", "" + program).start();
    run.send("this");

    assertThat(run.exitCode()).isZero();
    assertThat(run.out().lines()).hasSize(400).containsOnly("0".repeat(100), "1".repeat(100));
    assertThat(run.err()).startsWith("tutti run: job run-");
    assertThat(run.err().lines().skip(1)).containsExactlyInAnyOrder("0 read this", "1 read null");
  }

  @Test
  void aFailingRankStopsTheOthers() {
    Child run = rig.tutti("run", "-n", "2", "--embedded", rank1Fails()).run();

    assertThat(run.exitCode()).isEqualTo(1);
    assertThat(run.err())
        .contains("IllegalStateException: bad batch", "Fail.java:3")
        .endsWith("tutti run: rank 1 failed with exit code 1; stopped the other rank\n");
  }

  @Test
  void keepGoingSparesTheOthersAndStillFails() {
    Child sparing = rig.tutti("run", "-n", "2", "--embedded", "--keep-going", rank1Fails()).start();
    sparing.awaitErr("bad batch");
    // A later run without the flag takes longer to stop its rank 0 than this one would have.
    assertThat(rig.tutti("run", "-n", "2", "--embedded", rank1Fails()).run().out()).isEmpty();

    sparing.send("carried on");

    assertThat(sparing.exitCode()).isEqualTo(1);
    assertThat(sparing.out()).isEqualTo("carried on\n");
    assertThat(sparing.err()).endsWith("tutti run: rank 1 failed with exit code 1\n");
  }

  @Test
  void aCompileErrorIsShownOnce() {
    Path program = rig.write("Broken.java", "void main() { missing(); }");

    Child run = rig.tutti("run", "-n", "2", "--embedded", program.toString()).run();

    assertThat(run.exitCode()).isEqualTo(1);
    assertThat(run.err()).containsOnlyOnce("Broken.java:1: error").endsWith("does not compile\n");
  }

  /** Rank 0 echoes a line of input, and so waits until it is given one. */
  private String rank1Fails() {
    return rig.write(
            "Fail.java",
            """
            void main() {
              if (System.getenv("RANK").equals("1")) {
                throw new IllegalStateException("bad batch");
              }
              IO.println(IO.readln());
            }
            """)
        .toString();
  }

  private static void tool(String name, String... arguments) {
    ToolProvider tool = ToolProvider.findFirst(name).orElseThrow();
    assertThat(tool.run(System.out, System.err, arguments)).isZero();
  }
}
