package io.tutti.internal.launch;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * The jars that a program gets from Tutti. Tutti's own two hold nothing outside {@code io.tutti},
 * and a library that they cannot hide is left out if the program brings it. So nothing clashes, and
 * these may come first on the class path, as the class cache needs.
 */
record Supplies(List<String> jars) {
  private static final List<String> CACHED =
      List.of("tutti-sdk", "tutti-services", "slf4j-api", "slf4j-simple");

  static Supplies forProgram(ClassPath own) throws IOException {
    List<String> jars = new ArrayList<>(List.of("tutti-sdk", "tutti-services"));
    if (!own.hasAny("org/slf4j/Logger.class")) {
      jars.add("slf4j-api");
    }
    if (!own.hasAny(
        "META-INF/services/org.slf4j.spi.SLF4JServiceProvider",
        "org/slf4j/impl/StaticLoggerBinder.class")) {
      jars.add("slf4j-simple");
    }
    if (!own.hasAny("org/jspecify/annotations/Nullable.class")) {
      jars.add("jspecify");
    }
    // In pieces, or the build would rename it as it does Tutti's own protobuf.
    if (!own.hasAny(String.join("/", "com", "google/protobuf/Parser.class"))) {
      jars.add("protobuf-java"); // only for Codec.protobuf
    }
    if (!own.hasAny("jcuda/driver/JCudaDriver.class")) {
      jars.addAll(List.of("jcuda", "jcuda-natives"));
    }
    return new Supplies(jars);
  }

  String classPath() {
    return Installation.jars(jars.toArray(String[]::new));
  }

  boolean includeLogger() {
    return jars.contains("slf4j-simple");
  }

  boolean suitClassCache() {
    return jars.containsAll(CACHED);
  }
}
