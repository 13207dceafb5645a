package io.tutti.internal.worker.memory;

import io.tutti.TuttiException;
import io.tutti.internal.rpc.Units;
import org.jspecify.annotations.Nullable;

/** Counts native memory, which lies outside the JVM's own limits. Thread-safe. */
public final class Budget {
  private final String owner;
  private final String flag;
  private final long limitBytes;
  private final @Nullable Budget parent;
  private long usedBytes;

  /**
   * Creates an empty budget.
   *
   * @param owner whose it is, such as "job 'demo'"
   * @param flag the setting that raises the limit
   * @param parent a budget that everything here is charged to as well
   */
  public Budget(String owner, String flag, long limitBytes, @Nullable Budget parent) {
    this.owner = owner;
    this.flag = flag;
    this.limitBytes = limitBytes;
    this.parent = parent;
  }

  public synchronized void charge(long bytes) {
    if (bytes > limitBytes - usedBytes) {
      throw new TuttiException(
          "out of memory: %s holds %s, and %s more would be %s over its %s; raise the worker's %s"
              .formatted(
                  owner,
                  Units.formatSize(usedBytes),
                  Units.formatSize(bytes),
                  Units.formatSize(bytes - (limitBytes - usedBytes)),
                  Units.formatSize(limitBytes),
                  flag));
    }
    if (parent != null) {
      parent.charge(bytes);
    }
    usedBytes += bytes;
  }

  public synchronized void refund(long bytes) {
    usedBytes -= bytes;
    if (parent != null) {
      parent.refund(bytes);
    }
  }

  public synchronized long usedBytes() {
    return usedBytes;
  }

  public long limitBytes() {
    return limitBytes;
  }
}
