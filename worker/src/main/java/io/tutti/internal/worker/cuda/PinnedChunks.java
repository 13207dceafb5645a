package io.tutti.internal.worker.cuda;

import io.tutti.TuttiException;
import io.tutti.internal.rpc.Units;
import io.tutti.internal.worker.cuda.WorkQueue.Ticket;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;

/**
 * Page-locked pieces of one size, through which data passes between the host and one GPU.
 * Thread-safe. Their number is bounded, and nothing here waits.
 */
final class PinnedChunks {
  /** Locking pages is slow, so it is done seldom. */
  private static final long BATCH_BYTES = 8 << 20;

  static final long MOST_BYTES = 256 << 20;

  private record Returned(long address, Ticket lastUse) {}

  private final Context context;
  private final int chunkBytes;
  private final Executor background;
  private final ArrayDeque<Long> free = new ArrayDeque<>();
  private final List<Returned> returned = new ArrayList<>();
  private long lockedBytes;
  private boolean mayGrow;

  PinnedChunks(Context context, int chunkBytes, Executor background) {
    this.context = context;
    this.chunkBytes = chunkBytes;
    this.background = background;
    grow();
    if (lockedBytes == 0) {
      throw new TuttiException(
          "out of memory: the host cannot lock %s for %s"
              .formatted(Units.formatSize(BATCH_BYTES), context.name));
    }
  }

  /** Returns a chunk's address, or 0 if all are in use. More may then come in a while. */
  synchronized long take() {
    for (int index = returned.size() - 1; free.isEmpty() && index >= 0; index--) {
      if (returned.get(index).lastUse.isOver()) {
        free.push(returned.remove(index).address);
      }
    }
    if (free.isEmpty() && mayGrow) {
      mayGrow = false;
      background.execute(this::growIfPossible);
    }
    return free.isEmpty() ? 0 : free.pop();
  }

  /** Takes back a chunk that no queued work uses. */
  synchronized void give(long address) {
    free.push(address);
  }

  synchronized void giveAfter(Ticket lastUse, long address) {
    returned.add(new Returned(address, lastUse));
  }

  private void growIfPossible() {
    try {
      grow();
    } catch (TuttiException e) {
      // Transfers take turns at the chunks that there are, and meet a failed GPU by themselves.
    }
  }

  private void grow() {
    long batch = context.allocatePinned(BATCH_BYTES);
    synchronized (this) {
      for (long offset = 0; batch != 0 && offset < BATCH_BYTES; offset += chunkBytes) {
        free.push(batch + offset);
        lockedBytes += chunkBytes;
      }
      mayGrow = batch != 0 && lockedBytes < MOST_BYTES;
    }
  }
}
