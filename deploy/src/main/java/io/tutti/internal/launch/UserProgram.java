package io.tutti.internal.launch;

import io.tutti.TuttiException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.zip.ZipException;

/**
 * A user's program, ready to start. Its class path begins with Tutti's: the class cache serves no
 * other order, and Tutti could not run on a program's older protobuf.
 */
public record UserProgram(String mainClass, String classPath) {
  /** Refuses a file that is neither Java source nor a jar. */
  public static void check(Path file) {
    if (!file.toString().endsWith(".java") && !isJar(file)) {
      throw new IllegalArgumentException("the program must be a .java or .jar file, not " + file);
    }
    if (!Files.isRegularFile(file)) {
      throw new IllegalArgumentException("there is no file " + file);
    }
  }

  /**
   * Reads a jar's main class, or compiles a source file.
   *
   * @param libraries the class path that the program needs besides Tutti's, or empty
   * @param scratch an empty folder, which must last while the program runs
   */
  public static UserProgram prepare(Path file, String libraries, Path scratch) throws IOException {
    String others = libraries.isEmpty() ? "" : ":" + libraries;
    String tutti = Installation.classPath();
    if (isJar(file)) {
      return new UserProgram(mainClassOf(file), tutti + ":" + file + others);
    }
    String mainClass = SourceCompiler.compile(file, tutti + others, scratch);
    return new UserProgram(mainClass, tutti + ":" + scratch + others);
  }

  private static boolean isJar(Path file) {
    return file.toString().endsWith(".jar");
  }

  private static String mainClassOf(Path jar) throws IOException {
    try (JarFile open = new JarFile(jar.toFile())) {
      Manifest manifest = open.getManifest();
      String name =
          manifest == null
              ? null
              : manifest.getMainAttributes().getValue(Attributes.Name.MAIN_CLASS);
      if (name == null) {
        throw new TuttiException(jar + " names no Main-Class in its manifest");
      }
      return name.strip();
    } catch (ZipException e) {
      throw new TuttiException(jar + " is not a jar: " + e.getMessage());
    }
  }
}
