package io.tutti.internal.worker.cuda;

import io.tutti.Device;
import io.tutti.TuttiException;
import io.tutti.internal.rpc.Units;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Budget;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Mover;
import io.tutti.internal.worker.memory.Storage;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.BooleanSupplier;

/**
 * One open GPU, which any number of ranks share. Thread-safe.
 *
 * <p>Methods that wait are for callers' own threads, and return with their work done. The executor
 * uses a {@link Pipeline} or a {@link Reader} instead.
 */
public final class Gpu implements Memory, Storage {
  /** The longest that any one chunk may take, before the GPU is given up. */
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  /** Covers a small copy. Yielding instead would cost a whole time slice on a busy machine. */
  private static final long SPIN_NANOS = 50_000;

  private static final long PAUSE_NANOS = 100_000;

  final Context context;
  final PinnedChunks pinned;

  /** Where pipelines assemble their operands. Their steps take turns at it, on the stream. */
  final long workspace;

  private final Device device;
  private final DevicePool pool;

  /** Shared by the threads that copy through pinned memory, which closing frees. */
  private final ReadWriteLock pinnedInUse = new ReentrantReadWriteLock();

  /** Covers the work that failed calls left behind. */
  private volatile long abandonedTicket;

  Gpu(Device device, String name, Budget budget, Runnable drainAll) {
    this.device = device;
    context = new Context(name, device.index());
    try {
      pinned = new PinnedChunks(context, name);
      workspace = context.allocate(Pipeline.WORKSPACE_BYTES);
      if (workspace == 0) {
        throw new TuttiException(
            "out of memory: " + name + " is full; stop other programs that use it");
      }
    } catch (RuntimeException e) {
      context.close();
      throw e;
    }
    pool = new DevicePool(context, name, budget, drainAll);
  }

  @Override
  public boolean hasMover() {
    return true;
  }

  @Override
  public Mover newMover() {
    return new Pipeline();
  }

  @Override
  public Device device() {
    return device;
  }

  @Override
  public void check() {
    context.check();
  }

  @Override
  public Block borrow(long bytes) {
    long padded = DevicePool.padded(bytes);
    return new Block(this, pool.take(padded), padded);
  }

  @Override
  public Block allocate(long bytes) {
    Block block = borrow(bytes);
    try {
      fill(block.address(), bytes, 1, 0);
      return block;
    } catch (RuntimeException e) {
      free(block);
      throw e;
    }
  }

  @Override
  public void free(Block block) {
    pool.give(block.address(), block.bytes());
  }

  @Override
  public void fill(long target, long count, int width, long pattern) {
    if (count > 0) {
      Launcher.fill(context, target, count, width, pattern);
    }
    finish();
  }

  @Override
  public void write(long target, long bytes, Copier source) {
    usingPinned(() -> upload(target, bytes, source));
  }

  private void upload(long target, long bytes, Copier source) {
    long previous = 0;
    for (long position = 0; position < bytes; position += PinnedChunks.CHUNK_BYTES) {
      long length = Math.min(bytes - position, PinnedChunks.CHUNK_BYTES);
      long[] chunk = new long[1];
      await(() -> (chunk[0] = pinned.take()) != 0);
      long ticket = 0;
      try {
        source.copy(chunk[0], position, length);
        context.upload(target + position, chunk[0], length);
        ticket = context.ticket();
      } finally {
        pinned.give(chunk[0], ticket);
      }
      awaitTicket(previous);
      previous = ticket;
    }
    awaitTicket(previous);
  }

  @Override
  public void read(long source, long bytes, Copier target) {
    usingPinned(() -> download(source, bytes, target));
  }

  private void download(long source, long bytes, Copier target) {
    try (Reader reader = read(source, bytes)) {
      for (long position = 0; position < bytes; ) {
        await(() -> reader.readable() > 0);
        long length = Math.min(bytes - position, PinnedChunks.CHUNK_BYTES);
        target.copy(reader.address(), position, length);
        reader.consume(length);
        position += length;
      }
    }
  }

  private void usingPinned(Runnable copy) {
    pinnedInUse.readLock().lock();
    try {
      check();
      copy.run();
    } finally {
      pinnedInUse.readLock().unlock();
    }
  }

  @Override
  public Reader read(long address, long bytes) {
    return new Download(this, address, bytes);
  }

  /** Notes that a failed call has left work on the stream. Called by the executor. */
  void abandon(long ticket) {
    abandonedTicket = Math.max(abandonedTicket, ticket);
  }

  /** Returns whether another GPU, whose stream is not ordered behind such work, may read. */
  boolean isSettled() {
    return context.hasReached(abandonedTicket);
  }

  /** Waits until no work that is queued now can touch memory. */
  void drain() {
    try {
      finish();
    } catch (TuttiException e) {
      // A failed GPU runs nothing more, and its users are told by their own calls.
    }
  }

  private void finish() {
    awaitTicket(context.ticket());
  }

  private void awaitTicket(long ticket) {
    await(() -> context.hasReached(ticket));
  }

  /** Polls, because the driver's own waits have no deadline and hold a virtual thread's carrier. */
  private void await(BooleanSupplier condition) {
    for (long start = System.nanoTime(); !condition.getAsBoolean(); ) {
      check();
      long waitedNanos = System.nanoTime() - start;
      if (waitedNanos > PATIENCE.toNanos()) {
        throw context.fail("it did no work for " + Units.formatDuration(PATIENCE));
      } else if (waitedNanos < SPIN_NANOS) {
        Thread.onSpinWait();
      } else {
        LockSupport.parkNanos(PAUSE_NANOS);
      }
    }
  }

  /** Returns the memory that no block uses to the driver. */
  void trim() {
    pool.releaseKept();
  }

  /** All GPUs must have been drained. */
  void close() {
    pinnedInUse.writeLock().lock();
    try {
      trim();
      context.free(workspace);
      context.close();
    } finally {
      pinnedInUse.writeLock().unlock();
    }
  }
}
