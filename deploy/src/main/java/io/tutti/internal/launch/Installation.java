package io.tutti.internal.launch;

import com.google.common.base.Splitter;
import io.tutti.internal.rpc.Protocol;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The folder that the build lays out: jars in {@code lib}, beside the JVM's options. */
public final class Installation {
  private Installation() {}

  /** Returns every jar, as an application that embeds a worker needs. */
  public static String classPath() {
    return System.getProperty("java.class.path");
  }

  /** Returns the SDK's jars, and a logger. All run on Java 17. */
  public static String clientClassPath() throws IOException {
    List<String> jars = new ArrayList<>();
    jars.add(folder().resolve("lib/tutti-client-sdk-" + Protocol.release() + ".jar").toString());
    String needed = Files.readString(folder().resolve("client.classpath")).strip();
    Splitter.on(':').split(needed).forEach(jar -> jars.add(folder().resolve(jar).toString()));
    Splitter.on(':')
        .splitToStream(classPath())
        .filter(jar -> Path.of(jar).getFileName().toString().startsWith("slf4j-simple"))
        .forEach(jars::add);
    return String.join(":", jars);
  }

  /** Returns the start of the command for a JVM that may hold a worker, and ends with this one. */
  static List<String> javaCommand() {
    List<String> words = new ArrayList<>();
    words.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    words.add("@" + folder().resolve("jvm.options"));
    words.add("@" + folder().resolve("worker.options"));
    Path cache = folder().resolve("classes.aot");
    if (cache.toFile().length() > 0) {
      words.add("-XX:AOTCache=" + cache);
    }
    words.add(Parent.option());
    return words;
  }

  private static Path folder() {
    try {
      var jar = Installation.class.getProtectionDomain().getCodeSource().getLocation().toURI();
      return Path.of(jar).resolveSibling("..").normalize();
    } catch (URISyntaxException e) {
      throw new IllegalStateException("cannot tell where Tutti is installed", e);
    }
  }
}
