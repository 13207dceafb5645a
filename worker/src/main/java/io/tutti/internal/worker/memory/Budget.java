package io.tutti.internal.worker.memory;

import static java.util.stream.Collectors.joining;

import io.tutti.TuttiException;
import io.tutti.internal.rpc.Units;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Counts native memory, which lies outside the JVM's own limits. Thread-safe. */
public final class Budget {
  private static final int MOST_HOLDERS_NAMED = 3;

  private final String owner;
  private final String flag;
  private final long limitBytes;
  private final @Nullable Budget parent;

  /** Whose share of the parent this is. */
  private final String job;

  private final Map<String, Long> bytesByJob = new HashMap<>();
  private long usedBytes;

  /**
   * Creates an empty budget.
   *
   * @param owner whose it is, such as "worker a"
   * @param flag the setting that raises the limit
   */
  public Budget(String owner, String flag, long limitBytes) {
    this(owner, flag, limitBytes, null, "");
  }

  private Budget(String owner, String flag, long limitBytes, @Nullable Budget parent, String job) {
    this.owner = owner;
    this.flag = flag;
    this.limitBytes = limitBytes;
    this.parent = parent;
    this.job = job;
  }

  /** Returns a job's budget, whose bytes are charged to this one as well. */
  public Budget share(String sharer, String shareFlag, long shareLimitBytes) {
    return new Budget("job '" + sharer + "' on " + owner, shareFlag, shareLimitBytes, this, sharer);
  }

  public synchronized void charge(long bytes) {
    if (bytes > limitBytes - usedBytes) {
      throw new TuttiException(refusal(bytes));
    }
    if (parent != null) {
      parent.chargeFor(job, bytes);
    }
    usedBytes += bytes;
  }

  public synchronized void refund(long bytes) {
    usedBytes -= bytes;
    if (parent != null) {
      parent.addFor(job, -bytes);
    }
  }

  public synchronized long usedBytes() {
    return usedBytes;
  }

  public synchronized Map<String, Long> bytesByJob() {
    return Map.copyOf(bytesByJob);
  }

  public long limitBytes() {
    return limitBytes;
  }

  private synchronized void chargeFor(String sharer, long bytes) {
    if (bytes > limitBytes - usedBytes) {
      String holders =
          bytesByJob.entrySet().stream()
              .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
              .limit(MOST_HOLDERS_NAMED)
              .map(
                  each ->
                      "; job '%s' holds %s"
                          .formatted(each.getKey(), Units.formatSize(each.getValue())))
              .collect(joining());
      throw new TuttiException("%s (job '%s' asked%s)".formatted(refusal(bytes), sharer, holders));
    }
    addFor(sharer, bytes);
  }

  private synchronized void addFor(String sharer, long bytes) {
    usedBytes += bytes;
    if (bytesByJob.merge(sharer, bytes, Long::sum) == 0) {
      bytesByJob.remove(sharer);
    }
  }

  private String refusal(long bytes) {
    return "out of memory: %s holds %s, and %s more would be %s over its %s; raise the worker's %s"
        .formatted(
            owner,
            Units.formatSize(usedBytes),
            Units.formatSize(bytes),
            Units.formatSize(bytes - (limitBytes - usedBytes)),
            Units.formatSize(limitBytes),
            flag);
  }
}
