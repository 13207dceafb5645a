package io.tutti.internal.settings;

import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.worker.WorkerSettings;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** A worker's settings, as a daemon or embedded. */
public final class WorkerOptions {
  private enum Transport {
    AUTO,
    TCP
  }

  public static final Setting<HostPort> COORDINATOR =
      Setting.address("--coordinator", "The coordinator's address.");
  public static final Setting<String> NAME =
      new Setting<>("--name", "NAME", "Unique among workers. Default: HOST-PID.", name -> name);
  public static final Setting<HostPort> LISTEN =
      Setting.address(
          "--listen",
          "Where clients connect. Default: a free port, on loopback unless the cluster spans hosts.");

  private static final Setting<String> INTERFACE =
      new Setting<>(
          "--interface",
          "NAME",
          "The one network interface by which other hosts are to reach a worker. Default: any.",
          name -> name);
  private static final Setting<HostPort> DATA =
      Setting.address("--data", "Where other workers connect. Default: as for --listen.");
  private static final Setting<HostPort> ADVERTISE_LISTEN =
      Setting.address("--advertise-listen", "What clients are told in place of --listen.");
  private static final Setting<HostPort> ADVERTISE_DATA =
      Setting.address("--advertise-data", "What other workers are told in place of --data.");
  private static final Setting<HostPort> METRICS =
      Setting.address("--metrics", "Where /metrics is served. Default: a free loopback port.");
  public static final Setting<Boolean> TRANSPORT =
      new Setting<>(
          "--transport",
          "auto|tcp",
          "auto, the default, takes shared memory within a host and TCP between hosts.",
          text -> Setting.parseChoice(Transport.class, text) == Transport.TCP);
  static final Setting<Long> MEMORY_LIMIT =
      Setting.size("--memory-limit", "The most that a worker's tensors may take.");
  private static final Setting<Long> JOB_MEMORY_LIMIT =
      Setting.size("--job-memory-limit", "The most that one job's tensors may take on a worker.");
  private static final Setting<Long> DEVICE_MEMORY_LIMIT =
      Setting.size(
          "--device-memory-limit", "The most that a worker's tensors may take on each GPU.");
  private static final Setting<Integer> MAX_RANKS =
      Setting.count("--max-hosted-ranks", "The most ranks that a worker hosts at once.");
  private static final Setting<Integer> MAX_OPERATIONS =
      Setting.count("--max-operations", "The most operations that a rank has in flight.");
  public static final Setting<String> ALGORITHMS =
      new Setting<>(
          "--algorithms",
          "CHOICES",
          "Forces algorithms, such as allreduce=exchange,broadcast=tree, on every group"
              + " that has a rank on this worker.",
          choices -> choices);
  private static final Setting<Duration> START_TIMEOUT =
      Setting.duration("--start-timeout", "How long a worker waits for the coordinator at first.");
  public static final Setting<Duration> WARM_UP =
      Setting.duration(
          "--warm-up",
          "The longest that a worker spends on getting its code compiled before it is ready."
              + " Default: a daemon is ready at once, and does so meanwhile.");
  public static final Setting<Duration> DRAIN_TIMEOUT =
      Setting.duration(
          "--drain-timeout", "How long running ranks may go on after SIGTERM. Default: 25s.");

  /** Within Kubernetes' default grace period, after which it kills. */
  public static final Duration DEFAULT_DRAIN_TIMEOUT = Duration.ofSeconds(25);

  /** What no two workers can share. */
  public static final List<Setting<?>> IDENTITY =
      List.of(NAME, LISTEN, DATA, ADVERTISE_LISTEN, ADVERTISE_DATA, METRICS);

  static final List<Setting<HostPort>> ADDRESSES =
      List.of(LISTEN, DATA, ADVERTISE_LISTEN, ADVERTISE_DATA, METRICS);
  static final List<Setting<Long>> OTHER_MEMORY_LIMITS =
      List.of(JOB_MEMORY_LIMIT, DEVICE_MEMORY_LIMIT);

  /** What the workers of a cluster usually share. */
  public static final List<Setting<?>> TUNING =
      List.of(
          TRANSPORT,
          INTERFACE,
          MEMORY_LIMIT,
          JOB_MEMORY_LIMIT,
          DEVICE_MEMORY_LIMIT,
          MAX_RANKS,
          MAX_OPERATIONS,
          ALGORITHMS,
          START_TIMEOUT,
          WARM_UP);

  private WorkerOptions() {}

  /** Returns the settings of a daemon, which always serves clients and metrics. */
  public static WorkerSettings daemon(Values values) {
    HostPort coordinator =
        values
            .get(COORDINATOR)
            .orElseThrow(
                () ->
                    new IllegalArgumentException(
                        "give --coordinator HOST:PORT, or set TUTTI_COORDINATOR"));
    String name = values.get(NAME).orElseGet(WorkerOptions::defaultName);
    WorkerSettings.Builder settings = common(name, coordinator, values);
    values.get(LISTEN).ifPresent(settings::listen);
    // A name is not looked up, since it may not resolve yet.
    HostPort beside =
        values
            .get(LISTEN)
            .or(() -> Optional.of(coordinator).filter(HostPort::isNumeric))
            .orElse(HostPort.EVERYWHERE);
    settings.servesClients().metrics(values.get(METRICS).orElseGet(() -> loopbackLike(beside)));
    values.get(ADVERTISE_LISTEN).ifPresent(settings::advertiseListen);
    return settings.build();
  }

  /** Returns the settings of a worker that serves its own process, and metrics only if asked. */
  public static WorkerSettings embedded(String name, HostPort coordinator, Values values) {
    WorkerSettings.Builder settings = common(name, coordinator, values);
    values.get(METRICS).ifPresent(settings::metrics);
    return settings.build();
  }

  /** Returns a free loopback port, on the same host as a service that is on loopback itself. */
  static HostPort loopbackLike(HostPort service) {
    return service.isLoopback() ? service.withPort(0) : new HostPort("127.0.0.1", 0);
  }

  private static WorkerSettings.Builder common(String name, HostPort coordinator, Values values) {
    WorkerSettings.Builder settings = WorkerSettings.builder(name, coordinator, values.security());
    values.get(DATA).ifPresent(settings::data);
    values.get(INTERFACE).ifPresent(settings::networkInterface);
    values.get(ADVERTISE_DATA).ifPresent(settings::advertiseData);
    values.get(TRANSPORT).ifPresent(settings::tcpOnly);
    values.get(MEMORY_LIMIT).ifPresent(settings::memoryLimitBytes);
    values.get(JOB_MEMORY_LIMIT).ifPresent(settings::jobMemoryLimitBytes);
    values.get(DEVICE_MEMORY_LIMIT).ifPresent(settings::deviceMemoryLimitBytes);
    values.get(MAX_RANKS).ifPresent(settings::maxRanks);
    values.get(MAX_OPERATIONS).ifPresent(settings::maxOperationsInFlight);
    values.get(ALGORITHMS).ifPresent(settings::algorithms);
    values.get(WARM_UP).ifPresent(settings::warmUp);
    values.get(START_TIMEOUT).ifPresent(settings::startTimeout);
    return settings;
  }

  private static String defaultName() {
    return Hosts.name() + "-" + ProcessHandle.current().pid();
  }
}
