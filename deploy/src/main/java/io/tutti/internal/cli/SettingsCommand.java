package io.tutti.internal.cli;

import io.tutti.internal.settings.LogFormat;
import io.tutti.internal.settings.LogLevel;
import io.tutti.internal.settings.Setting;
import io.tutti.internal.settings.Values;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** A command some of whose flags are settings, and so may be variables instead. */
abstract class SettingsCommand implements Callable<Integer> {
  private final Map<String, OptionSpec> options = new HashMap<>();
  private final List<Setting<?>> settings;
  private final LogLevel defaultLogLevel;

  /** Takes the settings that are this command's flags, besides those of logging. */
  SettingsCommand(List<Setting<?>> settings, LogLevel defaultLogLevel) {
    this.settings = settings;
    this.defaultLogLevel = defaultLogLevel;
  }

  /** Does the work. A failure is thrown; {@link IllegalArgumentException} means wrong usage. */
  abstract void run(Values values) throws Exception;

  final void addFlags(CommandSpec command) {
    settings.forEach(setting -> addFlag(command, setting));
    addFlag(command, LogLevel.SETTING);
    addFlag(command, LogFormat.SETTING);
  }

  private void addFlag(CommandSpec command, Setting<?> setting) {
    OptionSpec option =
        OptionSpec.builder(setting.flag())
            .type(String.class)
            .paramLabel(setting.label())
            .description(setting.help() + " [" + setting.variable() + "]")
            .build();
    command.addOption(option);
    options.put(setting.flag(), option);
  }

  @Override
  public final Integer call() throws Exception {
    Map<String, String> flags = new HashMap<>();
    options.forEach(
        (flag, option) -> {
          if (option.getValue() instanceof String value) {
            flags.put(flag, value);
          }
        });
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
