package io.tutti.internal.worker.cuda;

import static io.tutti.internal.worker.cuda.Launcher.WIDE_BYTES;
import static io.tutti.internal.worker.cuda.PinnedChunks.CHUNK_BYTES;
import static java.util.Objects.requireNonNull;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.TuttiException;
import io.tutti.internal.worker.cuda.Launcher.Formula;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Mover;
import io.tutti.internal.worker.memory.Raw;
import java.util.ArrayDeque;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Copies and folds where at least one operand is on a GPU, and the others are the host's. A step
 * runs on the target's GPU, or else on the first source's, and brings what is elsewhere to its
 * workspace:
 *
 * <pre>
 *   | table of sources, host sources | result for the host | other GPUs' sources |
 *     one pinned chunk, uploaded       one chunk
 * </pre>
 *
 * <p>Reusable. All pipelines of a worker are used under one lock, which keeps each step together.
 */
public final class Pipeline implements Mover {
  private static final long PEER_AREA_BYTES = 16 << 20;
  static final long WORKSPACE_BYTES = 2L * CHUNK_BYTES + PEER_AREA_BYTES;

  /** The most that a step reads: enough to hide its launch, and little enough to interleave. */
  private static final long STEP_BYTES = 256 << 20;

  /** A step whose {@code hostBytes} are not 0 has left that much in its chunk, for the host. */
  private record Step(Gpu gpu, long ticket, long chunk, long hostTarget, long hostBytes) {}

  private final ArrayDeque<Step> steps = new ArrayDeque<>(PinnedChunks.DEPTH);

  @Override
  public boolean reaches(Memory memory) {
    return memory instanceof Gpu;
  }

  @Override
  public long copy(
      @Nullable Memory into, long target, @Nullable Memory outOf, long source, long bytes) {
    Gpu to = (Gpu) into;
    Gpu from = (Gpu) outOf;
    Gpu gpu = to != null ? to : requireNonNull(from);
    if (!hasRoom() || !isReadable(from, gpu)) {
      return 0;
    }
    if (to != null && from != null) {
      long length = Math.min(bytes, STEP_BYTES);
      to.context.copy(target, from.context, source, length);
      add(to, 0, 0, 0);
      return length;
    }
    long chunk = gpu.pinned.take();
    if (chunk == 0) {
      return 0;
    }
    long length = Math.min(bytes, CHUNK_BYTES);
    try {
      if (to == null) {
        gpu.context.download(chunk, source, length);
      } else {
        Raw.copy(source, chunk, length);
        gpu.context.upload(target, chunk, length);
      }
    } catch (RuntimeException e) {
      addRefused(gpu, chunk);
      throw e;
    }
    add(gpu, chunk, target, to == null ? length : 0);
    return length;
  }

  @Override
  public long fold(
      DType type,
      ReduceOp op,
      @Nullable Memory to,
      long target,
      @Nullable Memory[] from,
      long[] sources,
      int sourceCount,
      long count) {
    Formula formula = new Formula(type, type, op, op == ReduceOp.AVG ? sourceCount : 1);
    @Nullable Gpu[] homes = Arrays.copyOf(from, sourceCount, Gpu[].class);
    return compute(formula, (Gpu) to, target, homes, sources, sourceCount, count);
  }

  @Override
  public long convert(
      DType from,
      DType to,
      @Nullable Memory into,
      long target,
      @Nullable Memory outOf,
      long source,
      long count,
      int divisor) {
    @Nullable Gpu[] home = {(Gpu) outOf};
    Formula formula = new Formula(from, to, ReduceOp.AVG, divisor);
    return compute(formula, (Gpu) into, target, home, new long[] {source}, 1, count);
  }

  private long compute(
      Formula formula,
      @Nullable Gpu to,
      long target,
      @Nullable Gpu[] from,
      long[] sources,
      int sourceCount,
      long count) {
    Gpu gpu = to;
    for (int source = 0; gpu == null; source++) {
      gpu = from[source];
    }
    boolean ready = hasRoom();
    for (int source = 0; ready && source < sourceCount; source++) {
      ready = isReadable(from[source], gpu);
    }
    if (!ready) {
      return 0;
    }
    int widest = Math.max(formula.from().bytes(), formula.to().bytes());
    long length = Math.min(count, room(gpu, to, from, sourceCount) / widest);
    long chunk = gpu.pinned.take();
    if (chunk == 0) {
      return 0;
    }

    long bytes = length * formula.from().bytes();
    long resultBytes = length * formula.to().bytes();
    // Copies of the target's type are placed like it, so that wide accesses suit them all.
    long phase = formula.from() == formula.to() ? target % WIDE_BYTES : 0;
    long result = to != null ? target : gpu.workspace + CHUNK_BYTES + phase;
    try {
      long[] operands = stage(gpu, chunk, from, sources, sourceCount, bytes, phase);
      Launcher.fold(gpu.context, formula, result, gpu.workspace, operands, length);
      if (to == null) {
        gpu.context.download(chunk, result, resultBytes);
      }
    } catch (RuntimeException e) {
      addRefused(gpu, chunk);
      throw e;
    }
    add(gpu, chunk, target, to == null ? resultBytes : 0);
    return length;
  }

  /** Brings the table and the sources that are elsewhere to the GPU, and returns where each is. */
  private static long[] stage(
      Gpu gpu,
      long chunk,
      @Nullable Gpu[] from,
      long[] sources,
      int sourceCount,
      long bytes,
      long phase) {
    long slotBytes = Raw.alignUp(phase + bytes, WIDE_BYTES);
    long uploadBytes = tableBytes(sourceCount);
    long peerSlot = gpu.workspace + 2L * CHUNK_BYTES;
    long[] operands = new long[sourceCount];
    for (int source = 0; source < sourceCount; source++) {
      Gpu home = from[source];
      if (home == null) {
        Raw.copy(sources[source], chunk + uploadBytes + phase, bytes);
        operands[source] = gpu.workspace + uploadBytes + phase;
        uploadBytes += slotBytes;
      } else if (home.equals(gpu)) {
        operands[source] = sources[source];
      } else {
        operands[source] = peerSlot + phase;
        gpu.context.copy(operands[source], home.context, sources[source], bytes);
        peerSlot += slotBytes;
      }
      Raw.putLong(chunk + (long) source * Long.BYTES, operands[source]);
    }
    gpu.context.upload(gpu.workspace, chunk, uploadBytes);
    return operands;
  }

  private static long tableBytes(int sourceCount) {
    return Raw.alignUp((long) sourceCount * Long.BYTES, WIDE_BYTES);
  }

  /** Returns how many bytes of each source a step can take. */
  private static long room(Gpu gpu, @Nullable Gpu to, @Nullable Gpu[] from, int sourceCount) {
    long tableBytes = tableBytes(sourceCount);
    int onHost = 0;
    int onPeers = 0;
    for (int source = 0; source < sourceCount; source++) {
      onHost += from[source] == null ? 1 : 0;
      onPeers += from[source] == null || gpu.equals(from[source]) ? 0 : 1;
    }
    long slotBytes = to == null ? CHUNK_BYTES : STEP_BYTES / sourceCount;
    if (onHost > 0 || tableBytes > CHUNK_BYTES) {
      slotBytes = Math.min(slotBytes, (CHUNK_BYTES - tableBytes) / Math.max(1, onHost));
    }
    if (onPeers > 0) {
      slotBytes = Math.min(slotBytes, PEER_AREA_BYTES / onPeers);
    }
    if (slotBytes < 2L * WIDE_BYTES) {
      throw new TuttiException("a GPU cannot fold " + sourceCount + " ranks' data at once");
    }
    return (slotBytes & -WIDE_BYTES) - WIDE_BYTES;
  }

  private static boolean isReadable(@Nullable Gpu home, Gpu reader) {
    return home == null || home.equals(reader) || home.isSettled();
  }

  private void add(Gpu gpu, long chunk, long hostTarget, long hostBytes) {
    steps.add(new Step(gpu, gpu.context.ticket(), chunk, hostTarget, hostBytes));
  }

  /**
   * Keeps a step that the driver refused partway, as it may when out of memory. What was queued may
   * still use the chunk, which so comes back as any other step's does.
   */
  private void addRefused(Gpu gpu, long chunk) {
    add(gpu, chunk, 0, 0);
  }

  private boolean hasRoom() {
    return isIdle() || steps.size() < PinnedChunks.DEPTH;
  }

  @Override
  public boolean isIdle() {
    while (!steps.isEmpty() && steps.element().gpu.context.hasReached(steps.element().ticket)) {
      Step step = steps.remove();
      if (step.hostBytes > 0) {
        Raw.copy(step.chunk, step.hostTarget, step.hostBytes);
      }
      returnChunk(step);
    }
    return steps.isEmpty();
  }

  /**
   * Drops all steps, without waiting. Nothing more reaches a host target, and whatever next looks
   * at a target on a GPU, or reuses its memory, queues behind them.
   */
  @Override
  public void cancel() {
    for (Step step : steps) {
      step.gpu.abandon(step.ticket);
      returnChunk(step);
    }
    steps.clear();
  }

  private static void returnChunk(Step step) {
    if (step.chunk != 0) {
      step.gpu.pinned.give(step.chunk, step.ticket);
    }
  }
}
