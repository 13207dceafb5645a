package io.tutti.it.harness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import com.google.common.base.Suppliers;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Where the project's files and the tests' tools are. A missing tool fails the test. */
public final class Project {
  private static final Path ROOT = Path.of("").toAbsolutePath().getParent();
  private static final Path INSTALLATION = ROOT.resolve("deploy/target/tutti");
  private static final Path TEST_SOURCES = ROOT.resolve("integration-tests/src/test/java");
  private static final Path TEST_CLASSES = ROOT.resolve("integration-tests/target/test-classes");
  private static final Path JAVA_17_CLASSES =
      ROOT.resolve("integration-tests/target/java17/" + ProcessHandle.current().pid());
  private static final Path CACHE =
      Path.of(
          System.getenv()
              .getOrDefault("XDG_CACHE_HOME", System.getProperty("user.home") + "/.cache"),
          "tutti");
  private static final String HOW_TO_INSTALL = "./check installs it";
  private static final Set<Class<?>> COMPILED = new HashSet<>();

  /** Asking for it also builds, where the tests run without Maven having packaged the jars. */
  private static final Supplier<String> CLIENT_CLASS_PATH =
      Suppliers.memoize(() -> output(ROOT.resolve("tutti").toString(), "classpath"));

  private static final Supplier<Path> JAVA_17_HOME = Suppliers.memoize(Project::findJava17);

  private static final Supplier<String> STAND_IN =
      Suppliers.memoize(() -> output(ROOT.resolve("worker/src/test/cuda/build.sh").toString()));

  private Project() {}

  /** Returns the folder that holds the root {@code pom.xml}. */
  public static Path root() {
    return ROOT;
  }

  /** Returns {@code ./tutti}, with the jars built. */
  public static Path launcher() {
    assertThat(clientClassPath()).isNotEmpty();
    return ROOT.resolve("tutti");
  }

  /** Returns what {@code ./tutti classpath} prints. */
  public static String clientClassPath() {
    return CLIENT_CLASS_PATH.get();
  }

  /** Finds a program on the path, or fails with the Debian package that has it. */
  public static Path tool(String program, String debianPackage) {
    return onPath(program).orElseThrow(() -> missing(program, "apt-get install " + debianPackage));
  }

  private static Optional<Path> onPath(String program) {
    return Splitter.on(':')
        .splitToStream(System.getenv("PATH") + ":/usr/sbin:/sbin:" + CACHE.resolve("bin"))
        .map(folder -> Path.of(folder, program))
        .filter(Files::isExecutable)
        .findFirst();
  }

  /** Returns Open MPI's launcher. */
  public static Path mpirun() {
    String named = System.getenv("TUTTI_TEST_MPIRUN");
    if (named != null) {
      return Path.of(named);
    }
    return fromCondaForge("openmpi", "mpirun")
        .orElseGet(() -> tool("mpirun.openmpi", "openmpi-bin"));
  }

  /** Returns a Python that has PyTorch and pytest. */
  public static Path python() {
    return Optional.ofNullable(System.getenv("TUTTI_TEST_PYTHON"))
        .map(Path::of)
        .or(() -> fromCondaForge("pytorch", "python"))
        .orElseThrow(() -> missing("PyTorch", "or set TUTTI_TEST_PYTHON"));
  }

  /** Finds a program that Debian does not have, but conda-forge does. */
  public static Path condaTool(String program) {
    return fromCondaForge(program, program)
        .or(() -> onPath(program))
        .orElseThrow(() -> missing(program, "it needs micromamba for that, or put it on PATH"));
  }

  private static Optional<Path> fromCondaForge(String condaPackage, String program) {
    return Optional.of(CACHE.resolve(condaPackage + "/bin/" + program)).filter(Files::isExecutable);
  }

  /** Returns the folder of Fashion-MNIST's four files. */
  public static Path fashionMnist() {
    Path folder =
        Path.of(
            System.getenv()
                .getOrDefault("TUTTI_TEST_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"));
    if (!Files.isDirectory(folder)) {
      throw missing(folder.toString(), "apt-get install dataset-fashion-mnist");
    }
    return folder;
  }

  /** Returns the folder of the stand-in for NVIDIA's driver, built. */
  static String standInDriver() {
    return STAND_IN.get();
  }

  /** Returns the JDK that runs the tests. */
  public static Path java25Home() {
    return Path.of(System.getProperty("java.home"));
  }

  /** Returns where {@code ./check} keeps what it fetches. */
  public static Path cache() {
    return CACHE;
  }

  /** Returns Maven's launcher. */
  public static String maven() {
    return output("bash", "-c", "source scripts/jdk.sh; find_maven");
  }

  /** Returns a real JDK 17. */
  public static Path java17Home() {
    return JAVA_17_HOME.get();
  }

  static String[] java25Command() {
    launcher();
    return new String[] {
      java25Home() + "/bin/java",
      "@" + INSTALLATION.resolve("jvm.options"),
      "@" + INSTALLATION.resolve("common.options"),
      "@" + INSTALLATION.resolve("logger.options"),
      "-XX:+UseSerialGC",
      "-XX:AOTCache=" + INSTALLATION.resolve("classes.aot"),
      "-Dorg.slf4j.simpleLogger.log.io.tutti=info",
      "-cp",
      String.join(
          ":",
          cachedJars(),
          INSTALLATION + "/lib/*",
          System.getProperty("java.class.path"),
          "" + TEST_CLASSES)
    };
  }

  /** Returns the jars that a class path must start with for the class cache to serve. */
  private static String cachedJars() {
    return Stream.of("tutti-sdk", "tutti-services", "slf4j-api", "slf4j-simple")
        .map(name -> INSTALLATION.resolve("lib/" + name + ".jar").toString())
        .collect(Collectors.joining(":"));
  }

  static String[] java17Command() {
    String classPath = java17ClassPath() + ":" + JAVA_17_CLASSES;
    return new String[] {java17Home() + "/bin/java", "-XX:+UseSerialGC", "-cp", classPath};
  }

  /** The cases use Guava, which a client's jars do not show. */
  private static String java17ClassPath() {
    return clientClassPath() + ":" + ownLibraries("guava");
  }

  /** Returns the class path of libraries that a program brings, in versions other than Tutti's. */
  public static String ownLibraries(String... names) {
    return Stream.of(names)
        .map(name -> ROOT.resolve("integration-tests/target/own-libraries/" + name + ".jar"))
        .map(Path::toString)
        .collect(Collectors.joining(":"));
  }

  static synchronized void compileForJava17(Class<?> type) {
    if (COMPILED.contains(type)) {
      return;
    }
    Path source = TEST_SOURCES.resolve(type.getNestHost().getName().replace('.', '/') + ".java");
    String[] arguments = {
      "--release=17",
      "-proc:none",
      "--class-path=" + java17ClassPath(),
      "--source-path=" + TEST_SOURCES,
      "-d",
      JAVA_17_CLASSES.toString(),
      source.toString()
    };
    var messages = new ByteArrayOutputStream();
    int code = ToolProvider.getSystemJavaCompiler().run(null, messages, messages, arguments);
    assertThat(code).as("javac for Java 17 said: %s", messages.toString(UTF_8)).isZero();
    COMPILED.add(type);
  }

  private static Path findJava17() {
    String home = System.getenv("TUTTI_TEST_JAVA17_HOME");
    if (home == null) {
      home = output("bash", "-c", "source scripts/jdk.sh; find_jdk 17 17 || true");
    }
    if (home.isEmpty()) {
      throw missing(
          "JDK 17", "apt-get install openjdk-17-jdk-headless, or set TUTTI_TEST_JAVA17_HOME");
    }
    return Path.of(home);
  }

  private static String output(String... command) {
    ProcessBuilder builder = new ProcessBuilder(command).directory(ROOT.toFile());
    builder.environment().put("TUTTI_JAVA_HOME", java25Home().toString());
    if (System.getProperty("java.class.path").contains("/tutti-deploy-")) {
      builder.environment().put("TUTTI_SKIP_BUILD", "1"); // Maven has just packaged the jars
    }
    try {
      Process process = builder.start().onExit().orTimeout(10, TimeUnit.MINUTES).join();
      String errors = new String(process.getErrorStream().readAllBytes(), UTF_8);
      assertThat(process.exitValue()).as("%s said: %s", builder.command(), errors).isZero();
      return new String(process.getInputStream().readAllBytes(), UTF_8).strip();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static AssertionError missing(String what, String remedy) {
    return new AssertionError(what + " is missing: " + HOW_TO_INSTALL + " (" + remedy + ")");
  }
}
