package io.tutti.internal.settings;

import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Units;
import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * One thing that a user may set, by flag or by variable.
 *
 * @param label stands for the value in the help
 * @param parser throws {@link IllegalArgumentException} for a bad value
 */
public record Setting<T>(String flag, String label, String help, Function<String, T> parser) {
  /** Returns {@code TUTTI_MEMORY_LIMIT} for {@code --memory-limit}. */
  public String variable() {
    return "TUTTI_" + flag.substring(2).replace('-', '_').toUpperCase(Locale.ROOT);
  }

  static Setting<HostPort> address(String flag, String help) {
    return new Setting<>(flag, "HOST:PORT", help, HostPort::parse);
  }

  public static Setting<Duration> duration(String flag, String help) {
    return new Setting<>(flag, "DURATION", help, Units::parseDuration);
  }

  static Setting<Long> size(String flag, String help) {
    return new Setting<>(flag, "SIZE", help, Setting::parsePositiveSize);
  }

  static Setting<Integer> count(String flag, String help) {
    return new Setting<>(flag, "N", help, Setting::parseCount);
  }

  /** Reads a whole number of at least 1. */
  public static int parseCount(String text) {
    String digits = text.strip();
    if (!digits.matches("0*[1-9]\\d{0,8}")) {
      throw new IllegalArgumentException("\"" + text + "\" is not a number from 1 to 999999999");
    }
    return Integer.parseInt(digits);
  }

  /** Reads a constant's name, in either case and with or without {@code -} and {@code _}. */
  public static <E extends Enum<E>> E parseChoice(Class<E> type, String text) {
    String name = text.strip().replaceAll("[-_]", "");
    for (E choice : type.getEnumConstants()) {
      if (choice.name().equalsIgnoreCase(name)) {
        return choice;
      }
    }
    throw new IllegalArgumentException(
        Arrays.stream(type.getEnumConstants())
            .map(choice -> choice.name().toLowerCase(Locale.ROOT))
            .collect(Collectors.joining(", ", "\"" + text + "\" is not one of ", "")));
  }

  private static long parsePositiveSize(String text) {
    long bytes = Units.parseSize(text);
    if (bytes == 0) {
      throw new IllegalArgumentException("the size must be more than 0");
    }
    return bytes;
  }
}
