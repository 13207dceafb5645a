package io.tutti.internal.settings;

import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.worker.WorkerSettings;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The settings of one host's daemons, which are made from those of a single one. */
public final class HostOptions {
  public static final Setting<Integer> DAEMONS =
      Setting.count(
          "--daemons",
          "How many daemons. Default: one for two cores, but at most 8, and one for each GiB of --memory-limit.");

  /** Beyond this they cost more in memory and links than their engines give. */
  private static final int MOST_BY_DEFAULT = 8;

  /** A rank's tensors must fit in one daemon's share of the memory. */
  private static final long LEAST_SHARE_BYTES = 1L << 30;

  /** Leaves room for a daemon's three ports to be neighbours. */
  private static final int PORT_STRIDE = 10;

  private static final int HIGHEST_PORT = 65_535;

  private HostOptions() {}

  /** Returns how many daemons suit this host: each engine needs a core, and so do its clients. */
  public static int suitableDaemons() {
    return Math.clamp(Runtime.getRuntime().availableProcessors() / 2, 1, MOST_BY_DEFAULT);
  }

  /** Returns each daemon's variables by its name, given those that they have in common. */
  public static Map<String, Map<String, String>> daemons(
      Values values, Map<String, String> common) {
    String name = WorkerOptions.daemon(values).name();
    long memory =
        values.get(WorkerOptions.MEMORY_LIMIT).orElseGet(WorkerSettings::defaultMemoryLimitBytes);
    int count =
        values.get(DAEMONS).orElse(Math.clamp(memory / LEAST_SHARE_BYTES, 1, suitableDaemons()));
    Map<String, Map<String, String>> daemons = new LinkedHashMap<>();
    for (int index = 0; index < count; index++) {
      Map<String, String> own = new HashMap<>(common);
      own.putAll(
          values.asVariables(List.of(WorkerOptions.COORDINATOR, WorkerOptions.DRAIN_TIMEOUT)));
      own.put(WorkerOptions.MEMORY_LIMIT.variable(), "" + memory / count);
      for (Setting<Long> limit : WorkerOptions.OTHER_MEMORY_LIMITS) {
        values.get(limit).ifPresent(bytes -> own.put(limit.variable(), "" + bytes / count));
      }
      int shift = index * PORT_STRIDE;
      for (Setting<HostPort> address : WorkerOptions.ADDRESSES) {
        values.get(address).ifPresent(at -> own.put(address.variable(), moved(address, at, shift)));
      }
      daemons.put(name + "-" + index, own);
    }
    return daemons;
  }

  private static String moved(Setting<HostPort> setting, HostPort first, int shift) {
    if (first.port() != 0 && first.port() + shift > HIGHEST_PORT) {
      throw new IllegalArgumentException(
          "%s: port %d leaves no room for the other daemons', which are %d apart"
              .formatted(setting.flag(), first.port(), PORT_STRIDE));
    }
    return (first.port() == 0 ? first : first.withPort(first.port() + shift)).toString();
  }
}
