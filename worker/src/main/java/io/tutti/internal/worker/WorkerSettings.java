package io.tutti.internal.worker;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.sun.management.OperatingSystemMXBean;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.worker.engine.EngineSettings;
import io.tutti.internal.worker.schedule.Selection;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** How a worker starts. */
public record WorkerSettings(
    String name,
    HostPort coordinator,
    boolean servesClients,
    Optional<String> networkInterface,
    @Nullable HostPort listen,
    @Nullable HostPort data,
    @Nullable HostPort advertiseListen,
    @Nullable HostPort advertiseData,
    @Nullable HostPort metrics,
    boolean tcpOnly,
    String algorithms,
    Security security,
    Duration startTimeout,
    Duration warmUp,
    boolean waitsForWarmUp,
    EngineSettings engine) {

  public static final Duration DEFAULT_WARM_UP = Duration.ofSeconds(4);

  public static Builder builder(String name, HostPort coordinator, Security security) {
    return new Builder(name, coordinator, security);
  }

  /** Three quarters of the machine's memory, or of its container's. */
  public static long defaultMemoryLimitBytes() {
    return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize()
        / 4
        * 3;
  }

  /** Everything here is optional. */
  public static final class Builder {
    private final String name;
    private final HostPort coordinator;
    private final Security security;
    private boolean servesClients;
    private Optional<String> networkInterface = Optional.empty();
    private @Nullable HostPort listen;
    private @Nullable HostPort data;
    private @Nullable HostPort advertiseListen;
    private @Nullable HostPort advertiseData;
    private @Nullable HostPort metrics;
    private boolean tcpOnly;
    private long memoryLimitBytes = defaultMemoryLimitBytes();
    private long jobMemoryLimitBytes = Long.MAX_VALUE;
    private long deviceMemoryLimitBytes = Long.MAX_VALUE;
    private int maxRanks = 1024;
    private int maxOperationsInFlight = 65_536;
    private String algorithms = "";
    private Duration startTimeout = Duration.ofMinutes(1);
    private @Nullable Duration warmUp;

    private Builder(String name, HostPort coordinator, Security security) {
      this.name = name;
      this.coordinator = coordinator;
      this.security = security;
    }

    /** Without this or {@link #listen}, the worker serves its own process only. */
    @CanIgnoreReturnValue
    public Builder servesClients() {
      servesClients = true;
      return this;
    }

    /** Serves clients there. */
    @CanIgnoreReturnValue
    public Builder listen(HostPort value) {
      listen = value;
      return servesClients();
    }

    /** Offers other hosts the addresses of this interface alone. */
    @CanIgnoreReturnValue
    public Builder networkInterface(String value) {
      networkInterface = Optional.of(value);
      return this;
    }

    /** By default, a free port that the peers can reach. */
    @CanIgnoreReturnValue
    public Builder data(HostPort value) {
      data = value;
      return this;
    }

    @CanIgnoreReturnValue
    public Builder advertiseListen(HostPort value) {
      advertiseListen = value;
      return this;
    }

    @CanIgnoreReturnValue
    public Builder advertiseData(HostPort value) {
      advertiseData = value;
      return this;
    }

    @CanIgnoreReturnValue
    public Builder metrics(HostPort value) {
      metrics = value;
      return this;
    }

    @CanIgnoreReturnValue
    public Builder tcpOnly(boolean value) {
      tcpOnly = value;
      return this;
    }

    @CanIgnoreReturnValue
    public Builder memoryLimitBytes(long value) {
      memoryLimitBytes = value;
      return this;
    }

    @CanIgnoreReturnValue
    public Builder jobMemoryLimitBytes(long value) {
      jobMemoryLimitBytes = value;
      return this;
    }

    /** For each GPU. By default, all of its memory. */
    @CanIgnoreReturnValue
    public Builder deviceMemoryLimitBytes(long value) {
      deviceMemoryLimitBytes = value;
      return this;
    }

    @CanIgnoreReturnValue
    public Builder maxRanks(int value) {
      maxRanks = value;
      return this;
    }

    /** For each rank. */
    @CanIgnoreReturnValue
    public Builder maxOperationsInFlight(int value) {
      maxOperationsInFlight = value;
      return this;
    }

    /** Forces choices, such as {@code allreduce=exchange,broadcast=tree}. */
    @CanIgnoreReturnValue
    public Builder algorithms(String value) {
      algorithms = value;
      return this;
    }

    /** How long the coordinator may take to appear. */
    @CanIgnoreReturnValue
    public Builder startTimeout(Duration value) {
      startTimeout = value;
      return this;
    }

    /**
     * The longest that the first worker in a JVM spends on getting its code compiled, before it
     * registers. By default an embedded worker does so too, since its rank would take the cores
     * from the compiler at once. A daemon registers first, and practises meanwhile.
     */
    @CanIgnoreReturnValue
    public Builder warmUp(Duration value) {
      warmUp = value;
      return this;
    }

    public WorkerSettings build() {
      Selection.parse(algorithms); // Refuses a wrong name now, and not in some job's group.
      EngineSettings engine =
          new EngineSettings(
              memoryLimitBytes,
              jobMemoryLimitBytes,
              deviceMemoryLimitBytes,
              maxRanks,
              maxOperationsInFlight);
      return new WorkerSettings(
          name,
          coordinator,
          servesClients,
          networkInterface,
          listen,
          data,
          advertiseListen,
          advertiseData,
          metrics,
          tcpOnly,
          algorithms,
          security,
          startTimeout,
          warmUp != null ? warmUp : DEFAULT_WARM_UP,
          warmUp != null || !servesClients,
          engine);
    }
  }
}
