package io.tutti.internal.worker.link.shm;

import io.tutti.internal.worker.memory.Mapping;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One peer's tensor files, mapped read-only when first offered. */
final class PeerRegions {
  private static final int RECENT = 64;

  private final long peerId;
  private final Map<Long, Mapping> mapped = new HashMap<>();

  // Spares the data path a boxed key.
  private final long[] recentIds = new long[RECENT];
  private final @Nullable Mapping[] recent = new Mapping[RECENT];

  PeerRegions(long peerId) {
    this.peerId = peerId;
  }

  /** Returns null if the file cannot be mapped, as when its owner has removed it. */
  @Nullable Mapping get(long id) {
    int index = index(id);
    if (recentIds[index] != id || recent[index] == null) {
      recentIds[index] = id;
      recent[index] = mapped.computeIfAbsent(id, this::map);
    }
    return recent[index];
  }

  private @Nullable Mapping map(long id) {
    try {
      return Mapping.readOnly(SharedFolder.file(peerId, id));
    } catch (IOException e) {
      return null;
    }
  }

  void unmap(long id) {
    recent[index(id)] = null;
    Mapping mapping = mapped.remove(id);
    if (mapping != null) {
      mapping.unmap();
    }
  }

  void close() {
    Map.copyOf(mapped).keySet().forEach(this::unmap);
  }

  private static int index(long id) {
    return (int) id & (RECENT - 1);
  }
}
