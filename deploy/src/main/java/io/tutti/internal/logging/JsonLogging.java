package io.tutti.internal.logging;

import java.util.logging.Handler;
import java.util.logging.LogManager;
import java.util.logging.LogRecord;
import java.util.logging.SimpleFormatter;
import org.slf4j.ILoggerFactory;
import org.slf4j.IMarkerFactory;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;
import org.slf4j.helpers.BasicMDCAdapter;
import org.slf4j.helpers.BasicMarkerFactory;
import org.slf4j.spi.MDCAdapter;
import org.slf4j.spi.SLF4JServiceProvider;

/**
 * SLF4J's back end when the log is JSON. It is not registered as a service, so an application that
 * has this jar keeps its own.
 */
public final class JsonLogging implements SLF4JServiceProvider {
  private static volatile Level ownLevel = Level.INFO;

  private final MDCAdapter context = new BasicMDCAdapter();
  private final IMarkerFactory markers = new BasicMarkerFactory();

  /** Chooses this back end, given the system property that holds the level of Tutti's loggers. */
  public static void install(String levelProperty) {
    ownLevel = Level.valueOf(System.getProperty(levelProperty, Level.INFO.name()));
    System.setProperty("slf4j.internal.verbosity", "WARN");
    System.setProperty(LoggerFactory.PROVIDER_PROPERTY_KEY, JsonLogging.class.getName());
    LogManager.getLogManager().reset();
    java.util.logging.Logger.getLogger("").addHandler(new Warnings());
  }

  @Override
  public ILoggerFactory getLoggerFactory() {
    return name -> new JsonLogger(name, isOwn(name) ? ownLevel : Level.WARN);
  }

  private static boolean isOwn(String logger) {
    return logger.startsWith("io.tutti.") && !logger.startsWith("io.tutti.internal.shaded.");
  }

  @Override
  public IMarkerFactory getMarkerFactory() {
    return markers;
  }

  @Override
  public MDCAdapter getMDCAdapter() {
    return context;
  }

  @Override
  public String getRequestedApiVersion() {
    return "2.0.99";
  }

  @Override
  public void initialize() {}

  /** Passes on the warnings of gRPC, which logs by the JDK's logger. */
  private static final class Warnings extends Handler {
    @Override
    public void publish(LogRecord record) {
      if (record.getLevel().intValue() >= java.util.logging.Level.WARNING.intValue()) {
        LoggerFactory.getLogger(String.valueOf(record.getLoggerName()))
            .warn(new SimpleFormatter().formatMessage(record), record.getThrown());
      }
    }

    @Override
    public void flush() {}

    @Override
    public void close() {}
  }
}
