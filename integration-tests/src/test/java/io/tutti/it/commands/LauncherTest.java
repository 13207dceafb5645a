package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.rpc.Protocol;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Runs a copy of the launcher in a path with spaces, where "Maven" copies the real build. */
final class LauncherTest {
  private static final String VERSION = "tutti " + Protocol.release() + "\n";

  @RegisterExtension final Rig rig = new Rig();
  private Path project;
  private Path source;

  @BeforeEach
  void layOutProject() throws IOException {
    project = rig.write("my project/pom.xml", "").getParent();
    for (String module :
        List.of("proto", "client-sdk", "coordinator", "worker", "embedding", "deploy")) {
      rig.write("my project/" + module + "/pom.xml", "");
      source = rig.write("my project/" + module + "/src/main/Source.java", "");
    }
    rig.command("cp", "-r", Project.launcher().toString(), "scripts", project.toString()).succeed();
    Files.createSymbolicLink(rig.folder().resolve("link"), project.resolve("tutti"));
    maven(
        """
        echo built | tee -a builds
        rm -rf deploy/target && mkdir deploy/target && cp -r "$REAL_BUILD" deploy/target/
        """);
  }

  @Test
  void buildsOnceForSeveralStartsAndAgainWhenSourcesChange() throws IOException {
    Launch version = launcher("--version");
    for (Child child : List.of(version.start(), version.start(), version.start())) {
      assertThat(child.exitCode()).isZero();
      assertThat(child.out()).isEqualTo(VERSION);
    }
    assertThat(version.succeed().err()).isEmpty();
    assertThat(builds()).isEqualTo(1);

    Files.writeString(source, "changed");
    assertThat(version.succeed().err()).contains("building");
    assertThat(builds()).isEqualTo(2);

    Files.delete(source);
    launcher("--version").env("TUTTI_SKIP_BUILD", "1").succeed();
    assertThat(builds()).isEqualTo(2);
    version.succeed();
    assertThat(builds()).isEqualTo(3);
  }

  @Test
  void startsChildrenFromAPathWithSpacesAndAnAccentWithNoLocale() {
    rig.write("Hello.java", "void main(String[] words) { IO.println(words[0].length()); }");
    // The shell makes the bytes, which this JVM could not in every locale.
    String script =
        """
        unset LANG "${!LC_@}"
        mv 'my project' $'my proj\\303\\251t'
        exec my\\ proj*/tutti run -n 1 Hello.java $'donn\\303\\251es'
        """;

    assertThat(inFolder(rig.command("bash", "-ec", script)).succeed().out()).isEqualTo("7\n");
  }

  @Test
  void showsWhyTheBuildFailed() {
    maven("echo 'Source.java:1: error'; exit 1");

    Child child = launcher("--version").run();

    assertThat(child.exitCode()).isEqualTo(1);
    assertThat(child.out()).isEmpty();
    assertThat(child.err()).contains("Source.java:1: error", "the build failed");
  }

  @Test
  void passesOverAnOldJavaHomeButRefusesAnOldChoice() {
    String old = Project.java17Home().toString();
    String path = Project.java25Home() + "/bin:" + path();
    Launch version = launcher("--version").env("JAVA_HOME", old).env("PATH", path);
    assertThat(version.env("TUTTI_JAVA_HOME", "").succeed().out()).isEqualTo(VERSION);

    Child refused = version.env("TUTTI_JAVA_HOME", old).run();

    assertThat(refused.exitCode()).isEqualTo(1);
    assertThat(refused.err()).contains("TUTTI_JAVA_HOME", "JDK 25").hasLineCount(1);
  }

  private void maven(String script) {
    assertThat(rig.write("bin/mvn", "#!/bin/sh\n" + script).toFile().setExecutable(true)).isTrue();
  }

  private Launch launcher(String... arguments) {
    return inFolder(rig.command("./link").args(arguments));
  }

  private Launch inFolder(Launch command) {
    return command
        .directory(rig.folder())
        .env("PATH", path())
        .env("TUTTI_JAVA_HOME", Project.java25Home().toString())
        .env("REAL_BUILD", Project.root().resolve("deploy/target/tutti").toString());
  }

  private String path() {
    return rig.folder().resolve("bin") + ":" + System.getenv("PATH");
  }

  private int builds() throws IOException {
    return Files.readAllLines(project.resolve("builds")).size();
  }
}
