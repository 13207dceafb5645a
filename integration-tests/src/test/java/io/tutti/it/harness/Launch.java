package io.tutti.it.harness;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** A command that is being put together. It may be started more than once. */
public final class Launch {
  /** Most processes end before the optimizing compiler has won back the time that it takes. */
  private static final String QUICK_COMPILER = "-XX:TieredStopAtLevel=1";

  private static final String JVM_OPTIONS = "_JAVA_OPTIONS";

  /** What each JVM prints of that, perhaps behind the name of its daemon. */
  static final Pattern JVM_NOTICE =
      Pattern.compile("(\\[\\S+] )?Picked up " + JVM_OPTIONS + ": " + QUICK_COMPILER + "\n");

  private static final Pattern READ_BY_TUTTI =
      Pattern.compile("(TUTTI|OMPI|PMI|PMIX|SLURM|MASTER)_.*|RANK|LOCAL_RANK|WORLD_SIZE");

  private final Rig rig;
  private final List<String> words = new ArrayList<>();
  private final Map<String, String> environment = new HashMap<>();
  private Path directory = Project.root();

  Launch(Rig rig) {
    this.rig = rig;
    environment.put(JVM_OPTIONS, QUICK_COMPILER);
  }

  /**
   * Gives its JVMs the optimizing compiler, which users have: for races, and for large folds and
   * the JDK's ciphers, which are several times slower without it.
   */
  public Launch optimized() {
    environment.remove(JVM_OPTIONS);
    return this;
  }

  /** Appends arguments. */
  public Launch args(String... arguments) {
    words.addAll(List.of(arguments));
    return this;
  }

  /** Runs the command under another, such as {@code ip netns exec NAME} or {@code mpirun -np 2}. */
  public Launch prefix(String... prefix) {
    words.addAll(0, List.of(prefix));
    return this;
  }

  public Launch env(String name, String value) {
    environment.put(name, value);
    return this;
  }

  public Launch env(Map<String, String> variables) {
    environment.putAll(variables);
    return this;
  }

  /** Sets the working directory, which is otherwise the project's root. */
  public Launch directory(Path directory) {
    this.directory = directory;
    return this;
  }

  /** Starts the process without waiting for it, so that several can start together. */
  public Child start() {
    Child child = new Child(this, rig.folder());
    rig.adopt(child);
    return child;
  }

  /** Runs the process to its end, whatever its exit code. */
  public Child run() {
    Child child = start();
    child.exitCode();
    return child;
  }

  /** Runs the process to its end, and asserts that its exit code is 0. */
  public Child succeed() {
    return succeedWithin(Child.DEADLINE);
  }

  /** As {@link #succeed}, for a process that may take minutes. */
  public Child succeedWithin(Duration deadline) {
    Child child = start();
    assertThat(child.exitCode(deadline)).as(child::report).isZero();
    return child;
  }

  /** Gives a flag this value, in place of any that it has. */
  void set(String flag, String value) {
    int at = words.lastIndexOf(flag);
    if (at < 0) {
      args(flag, value);
    } else {
      words.set(at + 1, value);
    }
  }

  Process spawn(Path out, Path err) throws IOException {
    // A build that a shell runs in the background ignores SIGINT, and so would all its children.
    ProcessBuilder builder = new ProcessBuilder("env", "--default-signal=INT");
    builder.command().addAll(words);
    builder.environment().keySet().removeIf(READ_BY_TUTTI.asMatchPredicate());
    builder
        .environment()
        .put("TUTTI_WARM_UP", "0"); // no test is timed, and they start many workers
    builder.environment().putAll(environment);
    builder.directory(directory.toFile()).redirectOutput(out.toFile()).redirectError(err.toFile());
    return builder.start();
  }

  @Override
  public String toString() {
    return String.join(" ", words.stream().filter(word -> !word.contains(".jar:")).toList());
  }
}
