package io.tutti.internal.logging;

import io.tutti.internal.settings.Setting;

/** How much Tutti's own classes log. Libraries log warnings only. */
public enum LogLevel {
  ERROR,
  WARN,
  INFO,
  DEBUG;

  /** The system property by which the logger learns the level. */
  public static final String PROPERTY = "org.slf4j.simpleLogger.log.io.tutti";

  public static final Setting<LogLevel> SETTING =
      new Setting<>(
          "--log-level",
          "LEVEL",
          "What to log: error, warn, info or debug.",
          text -> Setting.parseChoice(LogLevel.class, text));

  /** Sets the level of the loggers that this process makes from now on. */
  public void apply() {
    System.setProperty(PROPERTY, name());
  }

  public boolean isApplied() {
    return name().equals(System.getProperty(PROPERTY));
  }
}
