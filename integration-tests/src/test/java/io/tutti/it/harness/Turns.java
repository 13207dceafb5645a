package io.tutti.it.harness;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Test classes run two at a time, in two JVMs, except those tagged {@link #ALONE}. Such a class
 * makes many small calls, in each of which a rank would yield its core to the other class.
 */
public final class Turns implements BeforeAllCallback, AfterAllCallback {
  public static final String ALONE = "alone";

  private int openClasses;
  private FileChannel turn;

  @Override
  public void beforeAll(ExtensionContext context) throws IOException {
    if (openClasses++ == 0) {
      turn =
          FileChannel.open(
              Project.root().resolve("integration-tests/target/turns.lock"), CREATE, READ, WRITE);
      // The queue keeps classes that share from overtaking one that waits to be alone.
      try (FileLock _ = turn.lock(0, 1, false)) {
        turn.lock(1, 1, !context.getTags().contains(ALONE));
      }
    }
  }

  @Override
  public void afterAll(ExtensionContext context) throws IOException {
    if (--openClasses == 0) {
      turn.close();
    }
  }
}
