package io.tutti.internal.client.join;

import io.tutti.TuttiException;
import io.tutti.internal.spi.Embedding;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;

/** Finds the server jars, or says what is missing. */
public final class Embeddings {
  private static final int JAVA_VERSION = 25;
  private static final String ALTERNATIVE =
      ". Or use running services, through Tutti.connect or TUTTI_COORDINATOR";
  private static final String MISSING_JARS =
      "embedding a worker or a coordinator needs the server jars: depend on io.tutti:tutti-deploy,"
          + " or use `tutti classpath --embedded`"
          + ALTERNATIVE;

  private Embeddings() {}

  public static Embedding load() {
    int running = Runtime.version().feature();
    if (running < JAVA_VERSION) {
      throw new TuttiException(
          ("embedding a worker or a coordinator needs Java %s and the server jars"
                  + " (`tutti classpath --embedded`), but this is Java %s%s")
              .formatted(JAVA_VERSION, running, ALTERNATIVE));
    }
    try {
      return ServiceLoader.load(Embedding.class, Embedding.class.getClassLoader())
          .findFirst()
          .or(() -> ServiceLoader.load(Embedding.class).findFirst())
          .orElseThrow(() -> new TuttiException(MISSING_JARS));
    } catch (ServiceConfigurationError | LinkageError e) {
      throw new TuttiException(MISSING_JARS, e);
    }
  }
}
