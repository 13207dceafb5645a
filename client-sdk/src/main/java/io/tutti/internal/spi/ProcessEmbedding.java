package io.tutti.internal.spi;

/** Starts the services as child processes, for a JVM that is too old to hold them. */
public interface ProcessEmbedding extends Embedding {
  /** Begins the line by which a child tells its address, its description or why it cannot start. */
  String ANSWER = "tutti service: ";

  /** Follows {@link #ANSWER} if it cannot start. */
  String REFUSAL = "refused: ";
}
