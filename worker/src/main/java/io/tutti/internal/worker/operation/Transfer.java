package io.tutti.internal.worker.operation;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.group.Message;
import io.tutti.internal.worker.kernel.Reducer;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.CacheLines;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Mover;
import io.tutti.internal.worker.memory.Raw;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Fills a range, chunk by chunk as its sources allow, with a copy of one source or a fold of
 * several. A source is local memory or a message, which the transfer then owns. Reusable.
 *
 * <p>If the range or a source is not the host's, that memory's {@link Mover} does the work.
 */
final class Transfer {
  /** For all sources of a fold that must be pulled. Each gets a share, within the next limits. */
  private static final long WINDOWS_BYTES = 16 << 20;

  private static final long LARGEST_WINDOW_BYTES = 4 << 20;
  private static final long SMALLEST_WINDOW_BYTES = 16 << 10;

  /** A copy this long bypasses the cache, which is far quicker for what would not fit there. */
  private static final long STREAMED_CHUNK_BYTES = 4 << 20;

  /** A result is copied to a tray while both are still in the first-level cache. */
  private static final long ANSWER_BLOCK_BYTES = 8 << 10;

  private final Reducer reducer;
  private final Executor executor;
  private @Nullable Message[] messages = new Message[2];
  private @Nullable Memory[] memories = new Memory[2];
  private long[] addresses = new long[2];
  private long[] cursors = new long[2];
  private @Nullable Memory targetMemory;

  /** Null while the host can do it all. */
  private @Nullable Mover mover;

  private int expected;
  private int added;
  private long target;
  private long bytes;
  private long position;
  private boolean offered;
  private boolean answers;
  private DType type = DType.UINT8;
  private @Nullable ReduceOp reduction;

  Transfer(HostMover host, Executor executor) {
    this.executor = executor;
    reducer = host.reducer();
  }

  /** Starts over. It is a copy if there is no reduction. An empty range needs no block. */
  void begin(
      @Nullable Block block,
      long offset,
      long bytes,
      int sources,
      DType type,
      @Nullable ReduceOp reduction) {
    if (sources > messages.length) {
      messages = new Message[sources];
      memories = new Memory[sources];
      addresses = new long[sources];
      cursors = new long[sources];
    }
    this.bytes = bytes;
    this.type = type;
    this.reduction = reduction;
    expected = sources;
    added = 0;
    position = 0;
    mover = null;
    offered = false;
    answers = false;
    target = block == null ? 0 : block.address() + offset;
    targetMemory = use(block == null ? null : block.memory());
  }

  private @Nullable Memory use(@Nullable Memory memory) {
    if (memory != null && mover == null && bytes > 0) {
      mover = memory.newMover();
    }
    return memory;
  }

  /**
   * Says how the range stands with peers' caches.
   *
   * @param wasOffered whether a peer has just been offered it, and may still have it cached
   * @param goesBack whether the result goes next to its sources' senders, whose trays it may fill
   */
  void hint(boolean wasOffered, boolean goesBack) {
    offered = wasOffered;
    answers = goesBack;
  }

  /** Returns how many sources have been added. */
  int added() {
    return added;
  }

  void add(@Nullable Block block, long offset) {
    memories[added] = use(block == null ? null : block.memory());
    addresses[added++] = block == null ? 0 : block.address() + offset;
  }

  void add(Message message) {
    int source = added++;
    messages[source] = message;
    memories[source] = null;
    if (!message.needsPulling()) {
      memories[source] = use(message.memory());
    } else if (reduction == null && mover == null) {
      message.pullInto(target);
    } else {
      long share = Long.highestOneBit(WINDOWS_BYTES / expected);
      message.pullThroughWindow(Math.clamp(share, SMALLEST_WINDOW_BYTES, LARGEST_WINDOW_BYTES));
    }
  }

  /** Moves a chunk, and returns whether all is done. All sources must have been added. */
  boolean advance() {
    if (position < bytes) {
      moveChunk();
    }
    if (mover != null && !mover.isIdle()) {
      // Nothing announces the end of its work, so this keeps the executor polling.
      executor.step(0);
      return false;
    }
    if (position < bytes) {
      return false;
    }
    for (int source = 0; source < added; source++) {
      Message message = messages[source];
      if (message != null && !message.isIntact()) {
        return false;
      }
    }
    for (int source = 0; source < added; source++) {
      Message message = messages[source];
      if (message != null) {
        messages[source] = null;
        if (answers && mover == null) {
          message.keepAnswer();
        }
        message.finish();
      }
    }
    executor.spend(added * Executor.MESSAGE_COST_BYTES);
    return true;
  }

  private void moveChunk() {
    long ready = bytes - position;
    for (int source = 0; source < added; source++) {
      Message message = messages[source];
      ready = message == null ? ready : Math.min(ready, message.readable(position));
      cursors[source] = message == null ? addresses[source] + position : message.address(position);
    }
    ready &= -type.bytes();
    if (ready == 0) {
      return;
    }
    if (isInPlace()) {
      position += ready;
      executor.step(0);
    } else {
      long moved = mover == null ? moveOnHost(ready) : queue(mover, ready);
      position += moved;
      executor.step(moved * added);
    }
    for (int source = 0; position < bytes && source < added; source++) {
      Message message = messages[source];
      if (message != null) {
        message.consumed(position);
      }
    }
  }

  /** Returns how many of the ready bytes it has moved. */
  private long moveOnHost(long ready) {
    boolean streams = reduction == null && bytes >= 2 * STREAMED_CHUNK_BYTES;
    long chunk = Math.min(ready, streams ? STREAMED_CHUNK_BYTES : HostMover.chunkBytes(added));
    if (reduction != null && answers) {
      foldAndAnswer(reduction, chunk);
    } else if (reduction != null) {
      fold(reduction, target + position, chunk);
    } else {
      if (!streams && isInPeersCache()) {
        CacheLines.claim(target + position, chunk);
      }
      Raw.copy(cursors[0], target + position, chunk);
    }
    return chunk;
  }

  private void fold(ReduceOp op, long to, long length) {
    long count = length >> Integer.numberOfTrailingZeros(type.bytes());
    reducer.fold(type, op, to, cursors, added, count);
  }

  private void foldAndAnswer(ReduceOp op, long chunk) {
    for (long done = 0; done < chunk; done += ANSWER_BLOCK_BYTES) {
      long result = target + position + done;
      long length = Math.min(ANSWER_BLOCK_BYTES, chunk - done);
      fold(op, result, length);
      for (int source = 0; source < added; source++) {
        Message message = messages[source];
        if (message != null && message.isOnTray()) {
          Raw.copy(result, cursors[source], length);
        }
        cursors[source] += length;
      }
    }
  }

  /** Returns how many of the ready bytes it has queued, which may be none. */
  private long queue(Mover queue, long ready) {
    long to = target + position;
    if (reduction == null) {
      return queue.copy(targetMemory, to, memories[0], cursors[0], ready);
    }
    long count = ready / type.bytes();
    return queue.fold(type, reduction, targetMemory, to, memories, cursors, added, count)
        * type.bytes();
  }

  /** A peer that offers its piece in place has read this rank's, of a like size, in place too. */
  private boolean isInPeersCache() {
    Message message = messages[0];
    return offered && message != null && message.isOffer();
  }

  /** Data that is in place already, or was pulled straight there, costs nothing. */
  private boolean isInPlace() {
    return reduction == null
        && cursors[0] == target + position
        && Objects.equals(memories[0], targetMemory);
  }

  void cancel() {
    if (mover != null) {
      mover.cancel();
    }
    for (int source = 0; source < added; source++) {
      Message message = messages[source];
      if (message != null) {
        messages[source] = null;
        message.discard();
      }
    }
  }
}
