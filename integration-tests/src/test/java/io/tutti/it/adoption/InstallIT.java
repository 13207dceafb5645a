package io.tutti.it.adoption;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import io.tutti.internal.rpc.Protocol;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.lang.module.ModuleFinder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Builds a clone, removes it, and uses what it installed and packed, as a new user would. */
final class InstallIT {
  private static final String VERSION = Protocol.release();
  private static final Duration BUILD_DEADLINE = Duration.ofMinutes(15);

  @RegisterExtension static final Rig rig = new Rig();
  private static Path repository;
  private static Path unpacked;
  private static Path application;
  private static Daemons daemons;

  @BeforeAll
  static void buildACloneAndRemoveIt() throws IOException {
    repository = repositoryWithoutTutti();
    Path clone = rig.folder().resolve("clone");
    rig.command("git", "clone", "--quiet", snapshotOfTheWorkingTree(), clone.toString()).succeed();
    maven(
        clone,
        Project.java25Home(),
        "-Dmaven.test.skip",
        "-pl",
        "deploy,testing",
        "-am",
        "install");

    unpacked = Files.createDirectory(rig.folder().resolve("my tools"));
    Path archive = clone.resolve("deploy/target/tutti-" + VERSION + ".tar.gz");
    // It is first run elsewhere, and moves with its class cache.
    rig.command("tar", "-xzf", archive.toString(), "-C", clone.toString()).succeed();
    Path first = clone.resolve("tutti-" + VERSION);
    rig.command(first + "/bin/tutti", "--version")
        .env("TUTTI_JAVA_HOME", Project.java25Home().toString())
        .succeed();
    Files.move(first, unpacked.resolve(first.getFileName()));
    rig.command("rm", "-rf", clone.toString()).succeed();
    Files.createSymbolicLink(
        rig.folder().resolve("link"), Path.of("my tools/tutti-" + VERSION + "/bin/tutti"));

    application = rig.folder().resolve("application");
    rig.command("cp", "-r", "integration-tests/src/test/application", application.toString())
        .succeed();
    String page = Files.readString(Project.root().resolve("docs/testing.md"));
    rig.write(
        "application/src/test/java/RanksTest.java",
        page.replaceFirst("(?s).*```java\n(.*?)```.*", "$1"));
    maven(application, Project.java17Home(), "-Dtutti.version=" + VERSION, "test");
    daemons = rig.daemons(2);
  }

  @Test
  void theArchiveIsOneFolderAndRunsThroughALink() {
    assertThat(unpacked.toFile().list()).containsExactly("tutti-" + VERSION);
    assertThat(installed("run", "-n", "1", "--embedded", "--", "echo", "ran").succeed().out())
        .isEqualTo("ran\n");
    assertThat(installed("--version").succeed().out()).isEqualTo("tutti " + VERSION + "\n");

    String results =
        installed(
                "bench", "--ops", "allreduce", "--sizes", "1K", "--calls", "10", "--format", "csv")
            .succeed()
            .out();

    assertThat(results).hasLineCount(2).contains("allreduce", "1024");
  }

  @Test
  void theArchiveHasTheProtocolItsLibrariesLicencesAndWhateverItsManualLinksTo()
      throws IOException {
    Path folder = unpacked.resolve("tutti-" + VERSION);
    assertThat(folder.resolve("proto/src/main/proto/tutti/v1/worker.proto")).exists();
    assertThat(entries(sdk("-shaded"))).contains("tutti/v1/worker.proto");
    assertThat(folder.resolve("licenses/THIRD-PARTY.txt"))
        .content()
        .contains("io.grpc:grpc-api", "org.bouncycastle", "org.xerial:sqlite-jdbc");
    try (Stream<Path> files = Files.walk(folder)) {
      List<Path> all = files.toList();
      assertThat(all).anyMatch(file -> file.toString().matches(".*/licenses/.*/NOTICE.*"));
      for (Path page :
          all.stream()
              .filter(file -> file.toString().matches(".*/(docs/\\w+|README|CHANGELOG)\\.md"))
              .toList()) {
        Pattern.compile("]\\(([^):#]+)[)#]")
            .matcher(Files.readString(page))
            .results()
            .forEach(link -> assertThat(page.resolveSibling(link.group(1))).exists());
      }
    }
  }

  @Test
  void theManualsTestPassesOnJava17WithNoLoggerAndNoCommandLine() {
    assertThat(application.resolve("target/surefire-reports/TEST-RanksTest.xml"))
        .content()
        .contains(
            "tests=\"2\" errors=\"0\"",
            "failures=\"0\"",
            "name=\"java.specification.version\" value=\"17\"",
            "tutti-embedding-")
        .doesNotContain("slf4j-simple", "picocli");
  }

  @Test
  void bashCompletesCommandsAndFlags() {
    String script = installed("completion").succeed().out();

    assertThat(complete(script, "coo")).isEqualTo("coordinator");
    assertThat(complete(script, "worker --memory-l")).isEqualTo("--memory-limit");
  }

  @Test
  void aProjectThatDependsOnTheSdkAloneRunsAnAllReduce() throws IOException {
    List<String> jars = applicationJars();

    assertThat(jars).filteredOn(jar -> jar.contains("/io/tutti/")).hasSize(2);
    assertThat(jars)
        .noneMatch(jar -> jar.matches(".*/(jedis|micrometer|picocli|slf4j-simple)[^/]*"));
    assertApplicationRunsWith(jars.stream());
  }

  @Test
  void theShadedSdkHidesItsLibrariesAndTakesTheUsersProtobufMessages() throws IOException {
    Path shaded = sdk("-shaded");
    assertThat(entries(shaded))
        .filteredOn(name -> name.endsWith(".class"))
        .allMatch(name -> name.startsWith("io/tutti/"));

    assertApplicationRunsWith(
        Stream.concat(
            Stream.of(shaded.toString()),
            applicationJars().stream()
                .filter(jar -> jar.matches(".*/(slf4j-api|protobuf-java)-.*"))));
  }

  @Test
  void theSdkHasSourcesJavadocAndAModuleName() throws IOException {
    assertThat(entries(sdk("-sources"))).contains("io/tutti/Group.java");
    assertThat(entries(sdk("-javadoc")))
        .contains("io/tutti/Group.html")
        .noneMatch(name -> name.contains("/internal/"));
    assertThat(ModuleFinder.of(sdk("")).find("io.tutti")).isPresent();
    assertThat(ModuleFinder.of(sdk("-shaded")).find("io.tutti")).isPresent();
  }

  private static void assertApplicationRunsWith(Stream<String> jars) {
    String classPath =
        application.resolve("target/classes") + ":" + String.join(":", jars.toList());
    Launch java = rig.command(Project.java17Home() + "/bin/java", "-cp", classPath);

    assertThat(java.args("Application", daemons.address()).succeed().out())
        .isEqualTo("[3.0 hello, 3.0 hello]\n");
  }

  private static List<String> applicationJars() throws IOException {
    return Splitter.on(':').splitToList(Files.readString(application.resolve("target/classpath")));
  }

  /** Returns what bash offers for the last of these words. */
  private static String complete(String script, String words) {
    String pressTab =
        """
        eval "$1"
        COMP_LINE="tutti $2" COMP_WORDS=(tutti $2)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _complete_tutti
        echo "${COMPREPLY[@]}"
        """;
    return rig.command("bash", "-c", pressTab, "bash", script, words).succeed().out().strip();
  }

  private static Launch installed(String... arguments) {
    return rig.command(rig.folder().resolve("link").toString())
        .args(arguments)
        .directory(Path.of("/"))
        .env("TUTTI_JAVA_HOME", Project.java25Home().toString());
  }

  private static Path sdk(String suffix) {
    return repository.resolve(
        "io/tutti/tutti-client-sdk/%1$s/tutti-client-sdk-%1$s%2$s.jar".formatted(VERSION, suffix));
  }

  private static List<String> entries(Path jar) throws IOException {
    try (ZipFile zip = new ZipFile(jar.toFile())) {
      return zip.stream().map(ZipEntry::getName).toList();
    }
  }

  private static void maven(Path project, Path jdk, String... arguments) {
    rig.command(Project.maven(), "--batch-mode", "--quiet", "-Dmaven.repo.local=" + repository)
        .args(arguments)
        .directory(project)
        .env("JAVA_HOME", jdk.toString())
        .env("TUTTI_JAVA_HOME", Project.java25Home().toString())
        .env("MAVEN_OPTS", "-XX:+UseSerialGC")
        .succeedWithin(BUILD_DEADLINE);
  }

  /** Commits the files to a new repository, so that uncommitted work is tested too. */
  private static String snapshotOfTheWorkingTree() {
    Path origin = rig.folder().resolve("origin.git");
    String script =
        """
        git init --quiet --bare "$1"
        export GIT_DIR=$1 GIT_WORK_TREE=$PWD
        git add --all
        git -c user.name=Test -c user.email=test@example.com commit --quiet --no-gpg-sign --message Snapshot
        """;
    rig.command("bash", "-ec", script, "bash", origin.toString()).succeed();
    return origin.toUri().toString();
  }

  /** Links to the user's Maven repository for all else: nothing is fetched twice or left in it. */
  private static Path repositoryWithoutTutti() throws IOException {
    Path shared = Path.of(System.getProperty("localRepository"));
    Path own = rig.folder().resolve("repository");
    linkAllBut("io", shared, own);
    linkAllBut("tutti", shared.resolve("io"), own.resolve("io"));
    return own;
  }

  private static void linkAllBut(String name, Path from, Path to) throws IOException {
    Files.createDirectory(to);
    try (Stream<Path> entries = Files.list(from)) {
      for (Path entry : entries.filter(each -> !each.endsWith(name)).toList()) {
        Files.createSymbolicLink(to.resolve(entry.getFileName()), entry);
      }
    }
  }
}
