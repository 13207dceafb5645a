package io.tutti.internal.worker.cuda;

import static io.tutti.internal.worker.cuda.Gpu.CHUNK_BYTES;
import static io.tutti.internal.worker.cuda.Launcher.WIDE_BYTES;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.TuttiException;
import io.tutti.internal.worker.cuda.Launcher.Formula;
import io.tutti.internal.worker.cuda.WorkQueue.Ticket;
import io.tutti.internal.worker.memory.Importer;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Mover;
import io.tutti.internal.worker.memory.Raw;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One transfer's copies or folds on a GPU, which holds the target or else a source. A kernel uses
 * what is on that GPU or in a window where it lies, and the rest here:
 *
 * <pre>
 *   a pinned chunk: | table of sources | sources on the host | result for the host |
 *   the workspace:  | the table's copy, a chunk long | other GPUs' sources |
 * </pre>
 */
final class Pipeline implements Mover {
  private static final long PEER_AREA_BYTES = 16 << 20;
  static final long WORKSPACE_BYTES = CHUNK_BYTES + PEER_AREA_BYTES;

  /** The most of each source in a step: enough to hide its launch, little enough to interleave. */
  private static final long STEP_BYTES = 256 << 20;

  /** What a step leaves in its chunk for the host. */
  private record Result(long pinned, long target, long bytes) {}

  private record Step(Ticket ticket, long chunk, long sourceBytes, @Nullable Result result) {}

  private final Gpu gpu;
  private final ArrayDeque<Step> steps = new ArrayDeque<>(Gpu.DEPTH);
  private final List<Long> windows = new ArrayList<>(0);
  private long unreadBytes;

  Pipeline(Gpu gpu) {
    this.gpu = gpu;
  }

  @Override
  public Importer device() {
    return gpu;
  }

  @Override
  public boolean reaches(Memory memory) {
    return memory instanceof Gpu;
  }

  @Override
  public long takeWindow() {
    long window = gpu.windows.take();
    if (window != 0) {
      windows.add(window);
    }
    return window;
  }

  private boolean isInWindow(long address) {
    for (long window : windows) {
      if (address >= window && address < window + WINDOW_BYTES) {
        return true;
      }
    }
    return false;
  }

  @Override
  public long copy(
      @Nullable Memory to, long target, @Nullable Memory from, long source, long bytes) {
    WorkQueue queue = to == null ? gpu.downloads : from == null ? gpu.uploads : gpu.kernels;
    if (!hasRoom() || (from != null && !from.isSettled())) {
      return 0;
    } else if (to != null && from instanceof Gpu home) {
      long length = Math.min(bytes, STEP_BYTES);
      add(queue, 0, length, null, stream -> stream.copy(target, home.context, source, length));
      return length;
    } else if (from == null && isInWindow(source)) {
      add(queue, 0, bytes, null, stream -> stream.upload(target, source, bytes));
      return bytes;
    }
    long chunk = gpu.chunks.take();
    long length = chunk == 0 ? 0 : Math.min(bytes, CHUNK_BYTES);
    if (length > 0 && to == null) {
      Result result = new Result(chunk, target, length);
      add(queue, chunk, length, result, stream -> stream.download(chunk, source, length));
    } else if (length > 0) {
      Raw.copy(source, chunk, length);
      add(queue, chunk, length, null, stream -> stream.upload(target, chunk, length));
    }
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
    return compute(formula, to == null, target, homes, sources, count);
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
    return compute(formula, into == null, target, home, new long[] {source}, count);
  }

  /** The homes are overwritten. */
  private long compute(
      Formula formula,
      boolean forHost,
      long target,
      @Nullable Gpu[] homes,
      long[] sources,
      long count) {
    boolean ready = hasRoom();
    for (int source = 0; ready && source < homes.length; source++) {
      Gpu home = homes[source];
      ready = home == null || home.equals(gpu) || home.isSettled();
      homes[source] = home == null && isInWindow(sources[source]) ? gpu : home;
    }
    if (!ready) {
      return 0;
    }
    int widest = Math.max(formula.from().bytes(), formula.to().bytes());
    long length = Math.min(count, room(forHost, homes) / widest);
    long chunk = gpu.chunks.take();
    if (chunk == 0) {
      return 0;
    }

    long bytes = length * formula.from().bytes();
    long resultBytes = length * formula.to().bytes();
    // Copies of the target's type are placed like it, so that wide accesses suit them all.
    long phase = formula.from() == formula.to() ? target % WIDE_BYTES : 0;
    long result = forHost ? chunk + CHUNK_BYTES - slotBytes(phase, resultBytes) + phase : target;
    List<Consumer<Stream>> copies = new ArrayList<>();
    long[] operands = stage(chunk, homes, sources, bytes, phase, copies);
    add(
        gpu.kernels,
        chunk,
        bytes,
        forHost ? new Result(result, target, resultBytes) : null,
        stream -> {
          copies.forEach(copy -> copy.accept(stream));
          stream.upload(gpu.workspace, chunk, tableBytes(operands.length));
          gpu.launcher.fold(stream, formula, result, gpu.workspace, operands, length);
        });
    return length;
  }

  /** Fills the chunk, lists the copies from other GPUs, and returns where each source will be. */
  private long[] stage(
      long chunk,
      @Nullable Gpu[] homes,
      long[] sources,
      long bytes,
      long phase,
      List<Consumer<Stream>> copies) {
    long hostSlot = chunk + tableBytes(homes.length) + phase;
    long peerSlot = gpu.workspace + CHUNK_BYTES + phase;
    long[] operands = new long[homes.length];
    for (int source = 0; source < homes.length; source++) {
      Gpu home = homes[source];
      if (home == null) {
        Raw.copy(sources[source], hostSlot, bytes);
        operands[source] = hostSlot;
        hostSlot += slotBytes(phase, bytes);
      } else if (home.equals(gpu)) {
        operands[source] = sources[source];
      } else {
        long to = peerSlot;
        long from = sources[source];
        copies.add(stream -> stream.copy(to, home.context, from, bytes));
        operands[source] = peerSlot;
        peerSlot += slotBytes(phase, bytes);
      }
      Raw.putLong(chunk + (long) source * Long.BYTES, operands[source]);
    }
    return operands;
  }

  private static long slotBytes(long phase, long bytes) {
    return Raw.alignUp(phase + bytes, WIDE_BYTES);
  }

  private static long tableBytes(int sourceCount) {
    return slotBytes(0, (long) sourceCount * Long.BYTES);
  }

  /** Returns how many bytes of each source a step can take. */
  private long room(boolean forHost, @Nullable Gpu[] homes) {
    int inChunk = forHost ? 1 : 0;
    int onPeers = 0;
    for (Gpu home : homes) {
      inChunk += home == null ? 1 : 0;
      onPeers += home == null || home.equals(gpu) ? 0 : 1;
    }
    long spareBytes = CHUNK_BYTES - tableBytes(homes.length);
    long slotBytes = STEP_BYTES + WIDE_BYTES;
    if (inChunk > 0 || spareBytes < 0) {
      slotBytes = spareBytes / Math.max(1, inChunk);
    }
    if (onPeers > 0) {
      slotBytes = Math.min(slotBytes, PEER_AREA_BYTES / onPeers);
    }
    if (slotBytes < 2L * WIDE_BYTES) {
      throw new TuttiException("a GPU cannot fold " + homes.length + " ranks' data at once");
    }
    return (slotBytes & -WIDE_BYTES) - WIDE_BYTES;
  }

  private void add(
      WorkQueue queue,
      long chunk,
      long sourceBytes,
      @Nullable Result result,
      Consumer<Stream> work) {
    steps.add(new Step(queue.add(work), chunk, sourceBytes, result));
    unreadBytes += sourceBytes;
  }

  private boolean hasRoom() {
    return (isIdle() || steps.size() < Gpu.DEPTH) && gpu.isSettled();
  }

  @Override
  public boolean isIdle() {
    while (!steps.isEmpty() && steps.element().ticket.isReached()) {
      Step step = steps.remove();
      unreadBytes -= step.sourceBytes;
      if (step.result != null) {
        Raw.copy(step.result.pinned, step.result.target, step.result.bytes);
      }
      if (step.chunk != 0) {
        gpu.chunks.give(step.chunk);
      }
    }
    return steps.isEmpty();
  }

  @Override
  public long unreadBytes() {
    return unreadBytes;
  }

  @Override
  public void close() {
    // A transfer's steps are all on one queue.
    Step last = steps.peekLast();
    for (long window : windows) {
      if (last == null) {
        gpu.windows.give(window);
      } else {
        gpu.windows.giveAfter(last.ticket, window);
      }
    }
    for (Step step : steps) {
      step.ticket.abandon();
      if (step.chunk != 0) {
        gpu.chunks.giveAfter(step.ticket, step.chunk);
      }
    }
    windows.clear();
    steps.clear();
    unreadBytes = 0;
  }
}
