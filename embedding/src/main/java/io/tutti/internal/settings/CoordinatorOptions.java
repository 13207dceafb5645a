package io.tutti.internal.settings;

import io.tutti.internal.coordinator.server.CoordinatorSettings;
import io.tutti.internal.coordinator.state.Limits;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Hosts;
import java.time.Duration;
import java.util.List;
import java.util.regex.Pattern;

/** A coordinator's settings, standalone or embedded. */
public final class CoordinatorOptions {
  public static final HostPort DEFAULT_LISTEN = new HostPort("127.0.0.1", 29400);

  public static final Setting<HostPort> LISTEN =
      Setting.address("--listen", "Where clients and workers connect. Default: 127.0.0.1:29400.");
  private static final Setting<HostPort> METRICS =
      Setting.address("--metrics", "Where /metrics is served. Default: a free loopback port.");
  private static final Setting<String> STATE =
      new Setting<>(
          "--state",
          "STATE",
          "memory, file:DIR or redis://HOST:PORT/PREFIX. Default: a folder under XDG_STATE_HOME"
              + " for 'coordinator' on a fixed port, or else memory.",
          spec -> spec);
  private static final Setting<Duration> LIVENESS_TIMEOUT =
      Setting.duration(
          "--liveness-timeout", "How long a silent process counts as alive. Default: 30s.");
  private static final Setting<Integer> MAX_RANKS =
      Setting.count("--max-ranks", "The most ranks in a job.");
  private static final Setting<Integer> MAX_JOBS =
      Setting.count("--max-jobs", "The most jobs at once.");
  private static final Setting<Integer> MAX_GROUPS =
      Setting.count("--max-groups", "The most open groups in a job.");
  private static final Setting<Long> MAX_STORE_SIZE =
      Setting.size("--max-store-size", "The most that a job's store holds.");
  private static final Setting<Long> MAX_VALUE_SIZE =
      Setting.size("--max-value-size", "The largest value in a store.");
  private static final Setting<Integer> MAX_NAME_LENGTH =
      Setting.count("--max-name-length", "The longest name of a job, worker, barrier or key.");

  public static final List<Setting<?>> ALL =
      List.of(
          LISTEN,
          METRICS,
          STATE,
          LIVENESS_TIMEOUT,
          MAX_RANKS,
          MAX_JOBS,
          MAX_GROUPS,
          MAX_STORE_SIZE,
          MAX_VALUE_SIZE,
          MAX_NAME_LENGTH);

  private static final Pattern PASSWORD = Pattern.compile("(?i)^rediss?://.*@");

  private CoordinatorOptions() {}

  /** Returns the settings of a service that by default carries on from where its last run ended. */
  public static CoordinatorSettings standalone(Values values) {
    CoordinatorSettings settings = temporary(values);
    HostPort listen = settings.listen();
    if (values.get(STATE).isPresent() || listen.port() == 0) {
      return settings; // nobody could find a free port again, so there is nothing to carry on
    }
    return settings.withState(
        "file:" + StateFolders.claim(values.stateFolder(), listen, Hosts.name()));
  }

  /** Returns the settings of a service that by default keeps its state in memory. */
  public static CoordinatorSettings temporary(Values values) {
    if (values.hasFlag(STATE) && PASSWORD.matcher(values.get(STATE).orElse("")).find()) {
      throw new IllegalArgumentException(
          "--state: a password is never in a flag, which others could see: set TUTTI_STATE");
    }
    HostPort listen = values.get(LISTEN).orElse(DEFAULT_LISTEN);
    CoordinatorSettings settings =
        embedded(listen, values)
            .withMetrics(values.get(METRICS).orElseGet(() -> WorkerOptions.loopbackLike(listen)));
    return values.get(STATE).map(settings::withState).orElse(settings);
  }

  /** Returns the settings of a coordinator with its state in memory, and no metrics. */
  public static CoordinatorSettings embedded(HostPort listen, Values values) {
    Limits usual = Limits.DEFAULT;
    CoordinatorSettings settings =
        CoordinatorSettings.of(listen, values.security())
            .withLimits(
                new Limits(
                    values.get(MAX_RANKS).orElse(usual.maxRanks()),
                    values.get(MAX_JOBS).orElse(usual.maxJobs()),
                    values.get(MAX_GROUPS).orElse(usual.maxGroups()),
                    values.get(MAX_STORE_SIZE).orElse(usual.maxStoreBytes()),
                    values.get(MAX_VALUE_SIZE).orElse(usual.maxValueBytes()),
                    values.get(MAX_NAME_LENGTH).orElse(usual.maxNameLength())));
    return values.get(LIVENESS_TIMEOUT).map(settings::withLiveness).orElse(settings);
  }
}
