package io.tutti.internal.worker.engine;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.worker.cuda.Gpu;
import io.tutti.internal.worker.cuda.Pipeline;
import io.tutti.internal.worker.memory.CacheLines;
import io.tutti.internal.worker.memory.Raw;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Fills a range, chunk by chunk as its sources allow, with a copy of one source or a fold of
 * several. A source is local memory or a message, which the transfer then owns. Reusable.
 *
 * <p>If the range or a source is on a GPU, the chunks go through a {@link Pipeline}.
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

  private final Machinery machinery;
  private @Nullable Message[] messages = new Message[2];
  private long[] addresses = new long[2];
  private long[] cursors = new long[2];
  private @Nullable Gpu[] gpus = new Gpu[2];
  private @Nullable Gpu targetGpu;
  private @Nullable Pipeline sparePipeline;

  /** Null while the host can do it all. Only then may {@code gpus} be stale. */
  private @Nullable Pipeline pipeline;

  private int expected;
  private int added;
  private long target;
  private long bytes;
  private long position;
  private boolean offered;
  private boolean answers;
  private DType type = DType.UINT8;
  private @Nullable ReduceOp reduction;

  Transfer(Machinery machinery) {
    this.machinery = machinery;
  }

  /** Starts over. It is a copy if there is no reduction. */
  void begin(long target, long bytes, int sources, DType type, @Nullable ReduceOp reduction) {
    if (sources > messages.length) {
      messages = Arrays.copyOf(messages, sources);
      gpus = new Gpu[sources];
      addresses = new long[sources];
      cursors = new long[sources];
    }
    this.target = target;
    this.bytes = bytes;
    this.type = type;
    this.reduction = reduction;
    expected = sources;
    added = 0;
    position = 0;
    pipeline = null;
    offered = false;
    answers = false;
  }

  /** Says that a peer has just been offered the range, and may still have it in its cache. */
  void targetWasOffered() {
    offered = true;
  }

  /** Says that the fold's result goes next to its sources' senders, whose trays it may fill. */
  void resultGoesBack() {
    answers = true;
  }

  /** Says that the range is on a GPU, before any source is added. */
  void targetIsOn(Gpu gpu) {
    usePipeline();
    targetGpu = gpu;
  }

  /** Says that the source added last is on a GPU. */
  void sourceIsOn(Gpu gpu) {
    usePipeline();
    gpus[added - 1] = gpu;
  }

  private void usePipeline() {
    if (pipeline == null) {
      pipeline = sparePipeline = sparePipeline != null ? sparePipeline : new Pipeline();
      targetGpu = null;
      Arrays.fill(gpus, null);
    }
  }

  /** Returns how many sources have been added. */
  int added() {
    return added;
  }

  void add(long address) {
    addresses[added++] = address;
  }

  void add(Message message) {
    messages[added++] = message;
    if (!message.needsPulling()) {
      Gpu gpu = message.gpu();
      if (gpu != null) {
        sourceIsOn(gpu);
      }
    } else if (reduction == null && pipeline == null) {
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
    if (pipeline != null && !pipeline.isIdle()) {
      // Nothing announces the end of a GPU's work, so this keeps the executor polling.
      machinery.executor().step();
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
        if (answers && pipeline == null) {
          message.keepAnswer();
        }
        message.finish();
      }
    }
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
    position += pipeline == null ? moveOnHost(ready) : queueOnGpu(pipeline, ready);
    machinery.executor().step();
    for (int source = 0; position < bytes && source < added; source++) {
      Message message = messages[source];
      if (message != null) {
        message.consumed(position);
      }
    }
  }

  /** Returns how many of the ready bytes it has moved. */
  private long moveOnHost(long ready) {
    if (isInPlace()) {
      return ready;
    }
    boolean streams = reduction == null && bytes >= 2 * STREAMED_CHUNK_BYTES;
    long chunk = Math.min(ready, streams ? STREAMED_CHUNK_BYTES : Operation.CHUNK_BYTES);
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
    machinery.folder.fold(type, op, to, cursors, added, count);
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
  private long queueOnGpu(Pipeline queue, long ready) {
    long to = target + position;
    if (reduction == null) {
      // A GPU's addresses are distinct from the host's, and from every other GPU's.
      return isInPlace() ? ready : queue.copy(targetGpu, to, gpus[0], cursors[0], ready);
    }
    long count = ready / type.bytes();
    return queue.fold(type, reduction, targetGpu, to, gpus, cursors, added, count) * type.bytes();
  }

  /** A peer that offers its piece in place has read this rank's, of a like size, in place too. */
  private boolean isInPeersCache() {
    Message message = messages[0];
    return offered && message != null && message.isOffer();
  }

  /** Data that is in place already, or was pulled straight there, costs nothing. */
  private boolean isInPlace() {
    return reduction == null && cursors[0] == target + position;
  }

  void cancel() {
    if (pipeline != null) {
      pipeline.cancel();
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
