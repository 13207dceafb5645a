package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Rig;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class UsageTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void helpGoesToStandardOutput() {
    Child help = rig.tutti("--help").succeed();

    assertThat(help.out())
        .contains("run", "bench", "up", "coordinator", "worker", "status", "classpath", "Examples");
    assertThat(help.err()).isEmpty();
    assertThat(rig.tutti("run", "--help").succeed().out()).contains("--keep-going", "tutti run -n");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          stats                                    | did you mean status?
          run Program.java                         | --ranks
          run -n 0 Program.java                    | "0" is not a number from 1
          run -n 2 Absent.java                     | there is no file Absent.java
          run -n 2 pom.xml                         | must be a .java or .jar file
          run -n 2 app.Absent                      | a class on --class-path
          run -n 2 -- absent-command               | no command absent-command is on the PATH
          run -n 2 -J-Xmx1g -- true                | -J are for a Java program
          worker                                   | set TUTTI_COORDINATOR
          coordinator --listen 29400               | --listen: "29400" is not HOST:PORT
          coordinator --liveness-timeout 5         | --liveness-timeout: "5" is not a duration
          up --transport udp                       | --transport: "udp" is not one of auto, tcp
          bench --ops allreduce,sum                | "sum" is not one of barrier
          bench --sizes 6                          | not a whole number of FLOAT32 elements
          bench --sizes 1M..1K                     | must rise
          """)
  void wrongUsageIsOneLineAndExitCode2(String arguments, String message) {
    Child child = tutti(arguments.split(" ")).run();

    assertThat(child.exitCode()).isEqualTo(2);
    assertThat(child.out()).isEmpty();
    assertThat(child.err().lines()).singleElement().asString().contains(message, "--help");
  }

  @Test
  void aBadVariableIsNamed() {
    Child child = tutti("coordinator").env("TUTTI_MAX_JOBS", "many").run();

    assertThat(child.exitCode()).isEqualTo(2);
    assertThat(child.err()).contains("TUTTI_MAX_JOBS: \"many\"").hasLineCount(1);
  }

  @Test
  void theTokenIsNeitherAFlagNorEchoed() {
    Child child = tutti("coordinator", "--token", "hunter2").run();

    assertThat(child.exitCode()).isEqualTo(2);
    assertThat(child.err()).contains("TUTTI_TOKEN").doesNotContain("hunter2");
  }

  /** Keeps a service that starts by mistake off the usual port. */
  private Launch tutti(String... arguments) {
    return rig.tutti(arguments).env("TUTTI_LISTEN", "127.0.0.1:0");
  }
}
