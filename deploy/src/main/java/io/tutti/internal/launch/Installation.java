package io.tutti.internal.launch;

import com.google.common.io.Resources;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The folder that the build lays out: jars in {@code lib}, beside scripts and JVMs' options. */
public final class Installation {
  private Installation() {}

  /** Returns the SDK, the libraries that its API names, and a logger. All run on Java 17. */
  public static String clientClassPath() {
    return jars("tutti-sdk", "slf4j-api", "slf4j-simple", "jspecify", "protobuf-java");
  }

  /** Returns a client's jars, and those for embedding a worker or a coordinator. */
  public static String embeddingClassPath() {
    return clientClassPath() + ":" + jars("tutti-services", "jcuda", "jcuda-natives");
  }

  /** Returns the command for a JVM like this one, up to its main class. */
  static List<String> serviceCommand() {
    List<String> words = new ArrayList<>(List.of(java()));
    Stream.of("jvm", "common", "logger").map(Installation::options).forEach(words::add);
    classCache().ifPresent(words::add);
    Optional.ofNullable(System.getProperty("tutti.collector")).ifPresent(words::add);
    words.addAll(List.of("-cp", System.getProperty("java.class.path")));
    return words;
  }

  static String java() {
    return Path.of(System.getProperty("java.home"), "bin", "java").toString();
  }

  /** Returns the argument that gives a JVM a file of options. */
  static String options(String name) {
    return "@" + file(name + ".options");
  }

  /** Returns the option that gives a JVM the class cache, if there is one. */
  static Optional<String> classCache() {
    return Optional.of(file("classes.aot"))
        .filter(cache -> cache.toFile().length() > 0)
        .map(cache -> "-XX:AOTCache=" + cache);
  }

  /** Returns the class path of these jars. */
  static String jars(String... names) {
    return Stream.of(names)
        .map(name -> file("lib/" + name + ".jar").toString())
        .collect(Collectors.joining(":"));
  }

  static Path file(String name) {
    // Not by the class's code source: that is unknown once the class cache has moved with its
    // folder.
    String own = Installation.class.getName().replace('.', '/') + ".class";
    String url = Resources.getResource(Installation.class, "/" + own).toString();
    URI jar = URI.create(url.substring(0, url.length() - own.length()).replaceAll("^jar:|!/$", ""));
    return Path.of(jar).resolveSibling("..").normalize().resolve(name);
  }
}
