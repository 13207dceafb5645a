package io.tutti.internal.client.join;

import io.tutti.TuttiException;
import io.tutti.internal.spi.Embedding;
import io.tutti.internal.spi.ProcessEmbedding;
import java.util.Optional;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;

/** Finds the server jars, or says what is missing. */
public final class Embeddings {
  private static final int JAVA_VERSION = 25;
  private static final String ALTERNATIVE =
      ". Or use running services, through Tutti.connect or TUTTI_COORDINATOR";
  private static final String MISSING_JARS =
      "embedding a worker or a coordinator needs the server jars: depend on io.tutti:tutti-embedding,"
          + " or use `tutti classpath --embedded`"
          + ALTERNATIVE;

  private Embeddings() {}

  public static Embedding load() {
    int running = Runtime.version().feature();
    if (running < JAVA_VERSION) {
      return find(ProcessEmbedding.class)
          .orElseThrow(
              () ->
                  new TuttiException(
                      ("embedding a worker or a coordinator needs Java %s and the server jars"
                              + " (`tutti classpath --embedded`), but this is Java %s. In tests, depend on io.tutti:tutti-testing%s")
                          .formatted(JAVA_VERSION, running, ALTERNATIVE)));
    }
    try {
      return find(Embedding.class).orElseThrow(() -> new TuttiException(MISSING_JARS));
    } catch (ServiceConfigurationError | LinkageError e) {
      throw new TuttiException(MISSING_JARS, e);
    }
  }

  private static <T> Optional<T> find(Class<T> kind) {
    return ServiceLoader.load(kind, kind.getClassLoader())
        .findFirst()
        .or(() -> ServiceLoader.load(kind).findFirst());
  }
}
