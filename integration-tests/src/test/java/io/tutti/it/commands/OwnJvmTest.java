package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Path;
import java.util.spi.ToolProvider;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A rank's JVM is its user's. */
final class OwnJvmTest {
  private static final String LIBRARIES =
      Project.ownLibraries("logback-classic", "logback-core", "guava", "protobuf-java");

  private static final String PROGRAM =
      """
      package app;

      import com.google.protobuf.StringValue;
      import com.sun.management.HotSpotDiagnosticMXBean;
      import io.tutti.*;
      import java.lang.management.ManagementFactory;
      import java.util.*;

      public class Main {
        public static void main(String[] arguments) throws Exception {
          try (Group world = Tutti.init()) {
            var messages = world.objects(Codec.protobuf(StringValue.parser()));
            String heard = messages.broadcast(StringValue.of("from" + world.rank()), 0).getValue();
            var jvm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
            org.slf4j.LoggerFactory.getLogger("app").info("{} {} {} G1={} jps={}",
                world.objects(Codec.strings()).broadcast(heard, 1),
                copies("com/google/common/base/Splitter.class"),
                copies("com/google/protobuf/Parser.class"),
                jvm.getVMOption("UseG1GC").getValue(),
                jvm.getVMOption("UsePerfData").getValue());
          }
        }

        /** Names the folder of each jar that has this file. */
        static List<String> copies(String name) throws Exception {
          return Collections.list(ClassLoader.getSystemResources(name)).stream()
              .map(url -> url.toString().replaceAll(".*/([^/]+)/[^/]+!.*", "$1"))
              .toList();
        }
      }
      """;

  @RegisterExtension final Rig rig = new Rig();

  @Test
  void anEmbeddedMainClassKeepsItsLogbackGuavaProtobufAndCollector() {
    String classes = rig.folder().resolve("classes").toString();
    String own = LIBRARIES + ":" + Project.ownLibraries("slf4j-api");
    String[] javac = {"-cp", own + ":" + Project.clientClassPath(), "-d", classes, source()};
    assertThat(ToolProvider.findFirst("javac").orElseThrow().run(System.out, System.err, javac))
        .isZero();

    Child run =
        rig.tutti("run", "-n", "2", "--embedded", "-J-XX:+UseG1GC")
            .args("--class-path", classes + ":" + own, "app.Main")
            .succeed();

    assertKeptAll(run);
    assertThat(run.out()).containsPattern("INFO io.tutti.* by shared memory");
  }

  @Test
  void aSourceFileOnDaemonsKeepsThemToo() {
    assertKeptAll(
        rig.tutti("run", "-n", "2", "--class-path", LIBRARIES, source())
            .env("JDK_JAVA_OPTIONS", "-XX:+UseG1GC")
            .succeed());
  }

  @Test
  void embeddedRanksLinkUnderTheOlderSlf4j() {
    Child run =
        rig.tutti("run", "-n", "2", "--embedded")
            .args("--class-path", Project.ownLibraries("slf4j-api-1"), Programs.sum(rig))
            .succeed();

    assertThat(run.out().lines()).hasSize(2).allMatch(line -> line.contains(" of 2: 3"));
  }

  @Test
  void aProgramWithNoLoggerIsHeardAndMayTurnOffClassSharing() {
    String program = "void main() { org.slf4j.LoggerFactory.getLogger(\"app\").info(\"heard\"); }";
    String file = rig.write("Log.java", program).toString();

    Child run = rig.tutti("run", "-n", "1", "--embedded", "-J-Xshare:off", file).succeed();

    assertThat(run.err()).contains("INFO heard");
  }

  @ParameterizedTest
  @ValueSource(strings = {"tutti-sdk.jar", "tutti-services.jar"})
  void tuttisJarsHoldNoClassOrServiceOfAnotherName(String jar) throws IOException {
    Path file = Project.launcher().resolveSibling("deploy/target/tutti/lib/" + jar);
    try (ZipFile zip = new ZipFile(file.toFile())) {
      assertThat(zip.stream().filter(entry -> !entry.isDirectory()).map(ZipEntry::getName))
          .isNotEmpty()
          .filteredOn(name -> !name.matches("META-INF/(MANIFEST|LICENSE|NOTICE|license|maven).*"))
          .allMatch(
              name ->
                  name.matches("(META-INF/(services/|native/lib))?io.tutti.*|tutti/.*\\.proto"));
    }
  }

  private String source() {
    return rig.write("app/Main.java", PROGRAM).toString();
  }

  /** Logback's default is to log on standard output, with the thread's and the logger's names. */
  private static void assertKeptAll(Child run) {
    String line = "[main] INFO app -- from0 [own-libraries] [own-libraries] G1=true jps=true";
    assertThat(run.out().lines())
        .filteredOn(each -> each.contains(" app "))
        .hasSize(2)
        .allMatch(each -> each.endsWith(line));
    assertThat(run.out()).doesNotContain("netty");
    assertThat(run.err()).doesNotContain("SLF4J");
  }
}
