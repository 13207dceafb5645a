package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.io.Resources;
import io.tutti.internal.proto.ProtocolVersion;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.security.SecureRandom;

/** What identifies this build, and the things it names, to other processes. */
public final class Protocol {
  /** Processes whose versions differ refuse each other. Stored state has a number of its own. */
  public static final int VERSION = ProtocolVersion.PROTOCOL_VERSION_CURRENT_VALUE;

  /** The most that one gRPC message may hold. */
  public static final int MAX_MESSAGE_BYTES = 32 << 20;

  /** The most that any store takes as a value, so that two and their key fit in one message. */
  public static final int LARGEST_VALUE_BYTES = MAX_MESSAGE_BYTES / 2 - (1 << 20);

  private static final SecureRandom RANDOM = new SecureRandom();

  private Protocol() {}

  /** Returns an id that cannot be guessed, and is never 0. */
  public static long randomId() {
    long id;
    do {
      id = RANDOM.nextLong();
    } while (id == 0);
    return id;
  }

  /** Returns the project's version, such as "0.1.0". */
  public static String release() {
    try {
      return Resources.toString(Resources.getResource(Protocol.class, "release.txt"), UTF_8)
          .strip();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
