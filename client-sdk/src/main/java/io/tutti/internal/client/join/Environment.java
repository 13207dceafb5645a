package io.tutti.internal.client.join;

import io.tutti.internal.client.session.ObjectMessages;
import io.tutti.internal.client.session.RankSession;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.rpc.Units;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/** Environment variables as people type them. A blank one is unset; a wrong one is named. */
public record Environment(Map<String, String> variables) {
  private static final int DEFAULT_MAX_OBJECT_BYTES = 256 << 20;
  private static final int LARGEST_OBJECT_BYTES = 1 << 30;

  Optional<String> text(String name) {
    return Optional.ofNullable(variables.get(name))
        .map(String::strip)
        .filter(value -> !value.isEmpty())
        // Kubernetes sets such a NAME_PORT for each Service, and one may be called tutti or master.
        .filter(value -> !(name.endsWith("_PORT") && value.matches("(tcp|udp|sctp)://.*")));
  }

  boolean has(String name) {
    return text(name).isPresent();
  }

  /** Reads a variable with a parser that throws {@code IllegalArgumentException}. */
  <T> Optional<T> parse(String name, Function<String, T> parser) {
    try {
      return text(name).map(parser);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(name + " is wrong: " + e.getMessage(), e);
    }
  }

  Optional<Integer> integer(String name, int least, int most) {
    return parse(
        name,
        text -> {
          long value = text.matches("[+-]?\\d{1,10}") ? Long.parseLong(text) : Long.MIN_VALUE;
          if (value < least || value > most) {
            String range = most == Integer.MAX_VALUE ? " up" : " to " + most;
            throw new IllegalArgumentException(
                "\"" + text + "\" is not a whole number from " + least + range);
          }
          return (int) value;
        });
  }

  public Security security() {
    return Security.fromEnvironment(variables);
  }

  public RankSession.Preferences preferences() {
    return new RankSession.Preferences(maxObjectBytes(), parse("TUTTI_TRACE", Path::of));
  }

  int maxObjectBytes() {
    return parse(
            ObjectMessages.MAX_SIZE_VARIABLE,
            text -> {
              long bytes = Units.parseSize(text);
              if (bytes > LARGEST_OBJECT_BYTES) {
                throw new IllegalArgumentException(
                    text + " is more than 1GiB; send data of that size as a tensor");
              }
              return (int) bytes;
            })
        .orElse(DEFAULT_MAX_OBJECT_BYTES);
  }

  /** Leaves the values out, since the token is among them. */
  @Override
  public String toString() {
    return "Environment" + variables.keySet();
  }
}
