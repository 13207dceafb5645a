package io.tutti.internal.logging;

import io.tutti.internal.settings.Setting;

/** What a line of the log looks like. */
public enum LogFormat {
  TEXT,
  JSON;

  public static final Setting<LogFormat> SETTING =
      new Setting<>(
          "--log-format",
          "text|json",
          "text, the default, or json for one object a line.",
          text -> Setting.parseChoice(LogFormat.class, text));

  /** Sets this process's format. It must come after the level, and before the first logger. */
  public void apply() {
    if (this == JSON) {
      JsonLogging.install(LogLevel.PROPERTY);
    }
  }
}
