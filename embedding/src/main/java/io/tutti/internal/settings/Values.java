package io.tutti.internal.settings;

import io.tutti.internal.rpc.PrivateFiles;
import io.tutti.internal.rpc.Security;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What the user has set. A flag wins over its variable, and a blank variable counts as unset. */
public final class Values {
  private final Map<String, String> environment;
  private final Map<String, String> flags;

  /** Takes the variables by name, and the values given on the command line by flag. */
  public Values(Map<String, String> environment, Map<String, String> flags) {
    this.environment = Map.copyOf(environment);
    this.flags = Map.copyOf(flags);
  }

  /**
   * Returns a setting's value.
   *
   * @throws IllegalArgumentException naming the flag or variable that holds a bad value
   */
  public <T> Optional<T> get(Setting<T> setting) {
    try {
      return text(setting).map(setting.parser());
    } catch (IllegalArgumentException e) {
      String source = hasFlag(setting) ? setting.flag() : setting.variable();
      throw new IllegalArgumentException(source + ": " + e.getMessage(), e);
    }
  }

  /** Tells whether the setting was given on the command line. */
  public boolean hasFlag(Setting<?> setting) {
    return flags.containsKey(setting.flag());
  }

  /**
   * Returns the token and TLS set-up, which come from variables alone: flags show in {@code ps}.
   */
  public Security security() {
    return Security.fromEnvironment(environment);
  }

  /** Checks these settings, and returns the variables that hand them to a child process. */
  public Map<String, String> asVariables(List<Setting<?>> settings) {
    Map<String, String> variables = new HashMap<>();
    for (Setting<?> setting : settings) {
      if (get(setting).isPresent()) {
        variables.put(setting.variable(), text(setting).orElseThrow());
      }
    }
    return variables;
  }

  /** Returns the folder in which Tutti keeps this user's state. */
  Path stateFolder() {
    return PrivateFiles.stateFolder(environment);
  }

  private Optional<String> variable(String name) {
    return Optional.ofNullable(environment.get(name)).filter(value -> !value.isBlank());
  }

  private Optional<String> text(Setting<?> setting) {
    return Optional.ofNullable(flags.get(setting.flag()))
        .or(() -> variable(setting.variable()))
        .map(String::strip);
  }
}
