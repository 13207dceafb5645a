package io.tutti.internal.client.join;

import io.tutti.TuttiException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.RedisUrl;
import java.util.Locale;
import java.util.Optional;

/** A place where rank 0 leaves a short note for its job's other ranks. It holds no resource. */
public interface RendezvousPoint {
  /** The place does not answer now, but may later. */
  final class Away extends TuttiException {
    private static final long serialVersionUID = 1;

    Away(String message, Throwable cause) {
      super(message, cause);
    }
  }

  /** Reads {@code file:///FOLDER} or a {@link RedisUrl}. Touches neither. */
  static RendezvousPoint parse(String uri) {
    String text = uri.strip();
    int colon = text.indexOf(':');
    String rest = text.substring(colon + 1);
    return switch (text.substring(0, Math.max(0, colon)).toLowerCase(Locale.ROOT)) {
      case "file" -> FolderRendezvous.parse(rest);
      case "redis", "rediss" -> new RedisRendezvous(RedisUrl.parse(text));
      // The text is not shown, since it may hold a password.
      default ->
          throw new IllegalArgumentException(
              "a rendezvous is file:///FOLDER or redis://HOST:PORT/PREFIX");
    };
  }

  /**
   * Returns the job's note, which an earlier run may have left. Like the other methods, throws
   * {@link TuttiException} if the place cannot be used.
   */
  Optional<String> read(String job);

  /** Replaces the job's note in one step. */
  void write(String job, String note);

  /** Removes the job's note, unless a later run has replaced it. */
  void remove(String job, String note);

  /** Returns a service that all ranks can reach, whose route shows this host's public address. */
  Optional<HostPort> landmark();
}
