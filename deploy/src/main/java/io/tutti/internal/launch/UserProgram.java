package io.tutti.internal.launch;

import com.google.common.base.Splitter;
import io.tutti.TuttiException;
import io.tutti.internal.logging.LogLevel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.ZipException;

/** A user's Java program, ready to start: a source file, a jar or a main class. */
public final class UserProgram {
  /** A JVM refuses a class cache beside these options, which a file of options may hold too. */
  private static final Pattern AGAINST_CLASS_CACHE =
      Pattern.compile("^@|-Xshare|-XX:.*(AOT|Archive|ClassList|VMOptionsFile)");

  private static final List<String> OPTION_VARIABLES =
      List.of("JDK_JAVA_OPTIONS", "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS");

  private final String mainClass;
  private final ClassPath own;
  private final Supplies supplies;
  private final List<String> manifestOptions;

  private UserProgram(String mainClass, ClassPath own, List<String> manifestOptions)
      throws IOException {
    this.mainClass = mainClass;
    this.own = own;
    this.supplies = Supplies.forProgram(own);
    this.manifestOptions = manifestOptions;
  }

  /** Refuses a program that is not there. */
  public static void check(String program, String libraries) throws IOException {
    if (program.endsWith(".java") || program.endsWith(".jar")) {
      if (!Files.isRegularFile(Path.of(program))) {
        throw new IllegalArgumentException("there is no file " + program);
      }
    } else if (!searched(libraries).hasAny(program.replace('.', '/') + ".class")) {
      throw new IllegalArgumentException(
          program
              + " must be a .java or .jar file, or a class on --class-path; any other command goes"
              + " after --");
    }
  }

  /**
   * Finds the main class, for which it reads a jar or compiles a source file.
   *
   * @param libraries the class path that the user gave, or empty
   * @param scratch an empty folder, which must last while the program runs
   */
  public static UserProgram prepare(String program, String libraries, Path scratch)
      throws IOException {
    if (program.endsWith(".jar")) {
      return fromJar(program, libraries);
    }
    if (!program.endsWith(".java")) {
      return new UserProgram(program.replace('/', '.'), searched(libraries), List.of());
    }
    String supplied = Supplies.forProgram(ClassPath.of(libraries)).classPath();
    String mainClass =
        SourceCompiler.compile(Path.of(program), ClassPath.of(supplied, libraries), scratch);
    return new UserProgram(mainClass, ClassPath.of(scratch.toString(), libraries), List.of());
  }

  /**
   * Returns the command that starts it, up to its arguments.
   *
   * @param level what Tutti's classes log, unless the program has its own logging
   */
  public List<String> command(List<String> javaOptions, LogLevel level) throws IOException {
    List<String> words = new ArrayList<>();
    words.addAll(List.of(Installation.java(), Installation.options("common")));
    if (supplies.includeLogger() && !own.hasAny("simplelogger.properties")) {
      words.addAll(List.of(Installation.options("logger"), "-D" + LogLevel.PROPERTY + "=" + level));
    }
    if (supplies.suitClassCache() && allowClassCache(javaOptions)) {
      // The JVM would complain, on standard output, of options with which it cannot use the cache.
      Installation.classCache()
          .ifPresent(cache -> words.addAll(List.of(cache, "-Xlog:aot*=off,cds*=off")));
    }
    words.addAll(manifestOptions);
    words.addAll(javaOptions);
    words.addAll(List.of("-cp", supplies.classPath() + ":" + own.text()));
    words.addAll(List.of(RankMain.class.getName(), mainClass));
    return words;
  }

  private static boolean allowClassCache(List<String> javaOptions) {
    Stream<String> inherited =
        OPTION_VARIABLES.stream()
            .flatMap(name -> words(System.getenv().getOrDefault(name, "")).stream());
    return Stream.concat(javaOptions.stream(), inherited)
        .noneMatch(AGAINST_CLASS_CACHE.asPredicate());
  }

  /** Returns where {@code java} would look for a main class. */
  private static ClassPath searched(String libraries) {
    String usual = System.getenv().getOrDefault("CLASSPATH", "");
    return ClassPath.of(!libraries.isEmpty() ? libraries : !usual.isEmpty() ? usual : ".");
  }

  private static UserProgram fromJar(String jar, String libraries) throws IOException {
    try (JarFile open = new JarFile(jar)) {
      Attributes manifest =
          Optional.ofNullable(open.getManifest()).orElseGet(Manifest::new).getMainAttributes();
      String mainClass = manifest.getValue(Attributes.Name.MAIN_CLASS);
      if (mainClass == null) {
        throw new TuttiException(jar + " names no Main-Class in its manifest");
      }
      List<String> options = new ArrayList<>(grants(manifest, "add-opens"));
      options.addAll(grants(manifest, "add-exports"));
      return new UserProgram(mainClass.strip(), ClassPath.of(jar, libraries), options);
    } catch (ZipException e) {
      throw new TuttiException(jar + " is not a jar: " + e.getMessage());
    }
  }

  /** Returns the options for an attribute that only {@code java -jar} reads. */
  private static List<String> grants(Attributes manifest, String name) {
    return words(Optional.ofNullable(manifest.getValue(name)).orElse("")).stream()
        .map(target -> "--" + name + "=" + target + "=ALL-UNNAMED")
        .toList();
  }

  private static List<String> words(String text) {
    return Splitter.onPattern("\\s").omitEmptyStrings().splitToList(text);
  }
}
