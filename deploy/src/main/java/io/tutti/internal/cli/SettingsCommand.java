package io.tutti.internal.cli;

import com.google.common.collect.Iterables;
import io.tutti.internal.logging.LogFormat;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.settings.Setting;
import io.tutti.internal.settings.Values;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** A command some of whose flags are settings, and so may be variables instead. */
abstract class SettingsCommand implements Callable<Integer> {
  private final List<OptionSpec> options = new ArrayList<>();
  private final Iterable<Setting<?>> settings;
  private final LogLevel defaultLogLevel;

  /** Takes the settings that are this command's flags, besides those of logging. */
  SettingsCommand(Iterable<Setting<?>> settings, LogLevel defaultLogLevel) {
    this.settings = Iterables.concat(settings, List.of(LogLevel.SETTING, LogFormat.SETTING));
    this.defaultLogLevel = defaultLogLevel;
  }

  /** Does the work. A failure is thrown; {@link IllegalArgumentException} means wrong usage. */
  abstract void run(Values values) throws Exception;

  final void addFlags(CommandSpec command) {
    for (Setting<?> setting : settings) {
      options.add(
          OptionSpec.builder(setting.flag())
              .type(String.class)
              .paramLabel(setting.label())
              .description(setting.help() + " [" + setting.variable() + "]")
              .build());
    }
    options.forEach(command::addOption);
  }

  @Override
  public final Integer call() throws Exception {
    Map<String, String> flags = new HashMap<>();
    for (OptionSpec option : options) {
      if (option.getValue() instanceof String value) {
        flags.put(option.longestName(), value);
      }
    }
    runWith(flags);
    return 0;
  }

  /** Runs with flags that have been parsed. */
  final void runWith(Map<String, String> flags) throws Exception {
    Values values = new Values(System.getenv(), flags);
    values.get(LogLevel.SETTING).orElse(defaultLogLevel).apply();
    values.get(LogFormat.SETTING).ifPresent(LogFormat::apply);
    run(values);
  }
}
