package io.tutti.internal.worker.tensor;

import static com.google.common.base.Preconditions.checkArgument;

import io.tutti.Device;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.cuda.CallerStream;
import io.tutti.internal.worker.cuda.Gpu;
import io.tutti.internal.worker.cuda.Gpus;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.ForeignBuffer;
import io.tutti.internal.worker.memory.Heap;
import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.memory.Segments;
import io.tutti.internal.worker.memory.Storage;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** One rank's buffers and scratch, on every device. */
public final class RankMemory {
  /** Memory with any contents, which a collective borrows. */
  public record Loan(Storage storage, CompletableFuture<Block> space) {
    /** Returns whether it has come, and throws if it never will. */
    public boolean isReady() {
      boolean done = space.isDone();
      if (done && space.isCompletedExceptionally()) {
        throw Failures.toException(Failures.from(space.exceptionNow()));
      }
      return done;
    }

    public Block block() {
      return space.resultNow();
    }

    private boolean serves(Storage wanted, long bytes) {
      return storage.equals(wanted) && block().bytes() >= bytes;
    }
  }

  private final String owner;
  private final Heap heap;
  private final HostStorage host;
  private final Gpus gpus;
  private final Executor executor;
  private final Pool pool;
  private final Map<Gpu, DeviceBuffer> onGpus = new ConcurrentHashMap<>();

  // Guarded by the lock.
  private final Set<Allocation> buffers = new HashSet<>();
  private final IdentityHashMap<Object, Claims> inUse = new IdentityHashMap<>();
  private @Nullable Loan spare;
  private boolean closed;

  /** Takes its owner's name, such as "rank 2 of job 'demo'". */
  public RankMemory(String owner, Heap heap, Gpus gpus, Executor executor, Pool pool) {
    this.owner = owner;
    this.heap = heap;
    this.gpus = gpus;
    this.executor = executor;
    this.pool = pool;
    host = new HostStorage(heap);
  }

  /** The one place that knows which devices there are. */
  private Storage storageOf(Device device) {
    return device.isCuda() ? gpus.get(device) : host;
  }

  /** Returns new, zeroed memory. Called without the lock. */
  public Buffer allocate(Device device, long bytes) {
    checkArgument(bytes >= 0, "cannot allocate %s bytes", bytes);
    Allocation buffer = new Allocation(storageOf(device), bytes, executor, buffers, inUse.keySet());
    executor.locked(
        () -> {
          buffers.add(buffer);
          if (closed) {
            buffer.retire();
            throw new IllegalStateException(owner + " is closed");
          }
        });
    return buffer;
  }

  /** Returns a buffer on the caller's native memory. */
  public Buffer wrap(long address, long bytes) {
    checkArgument(
        bytes >= 0 && (address > 0 || bytes == 0) && address + bytes >= 0,
        "there are no %s bytes at address %s",
        bytes,
        address);
    return new NativeBuffer(address, bytes);
  }

  /** Checks a range of the caller's on a GPU, and returns the buffer of all such memory there. */
  public Buffer wrapOnGpu(Device device, long address, long bytes) {
    Gpu gpu = gpus.get(device);
    gpu.checkOwns(address, bytes);
    return onGpus.computeIfAbsent(gpu, _ -> new DeviceBuffer(gpu, gpus));
  }

  public CallerStream stream(long handle) {
    return gpus.stream(handle);
  }

  /** Finds a span's memory, or throws if that is another rank's. Needs no lock. */
  public Operand locate(Span span) {
    return switch (span.buffer()) {
      case Allocation own when own.isAmong(buffers) ->
          new Operand(own.block(), span.offset(), span.bytes(), own.storage, own, null, inUse);
      case CallerMemory caller -> locate(caller.base(), span);
      case NativeBuffer buffer -> atAddress(buffer.address(), span, null);
      case DeviceBuffer own when onGpus.containsValue(own) ->
          new Operand(own.block, span.offset(), span.bytes(), own.storage, own, null, inUse);
      case ForeignBuffer foreign ->
          operand(new Block(foreign.memory(), 0, foreign.bytes()), foreign, span);
      default ->
          throw new IllegalArgumentException("the tensor belongs to another rank than " + owner);
    };
  }

  private Operand locate(Object base, Span span) {
    if (base instanceof boolean[] flags) {
      return operand(new Block(new ArrayMemory(flags, pool), 0, flags.length), base, span);
    }
    MemorySegment whole =
        base instanceof ByteBuffer buffer
            ? MemorySegment.ofBuffer(buffer.duplicate().clear())
            : Segments.ofArray(base);
    return whole.isNative()
        ? atAddress(whole.address(), span, whole.scope())
        : operand(new Block(new ArrayMemory(whole, pool), whole), base, span);
  }

  /** All such memory is one buffer, so that races show however it was wrapped. */
  private Operand atAddress(long address, Span span, MemorySegment.@Nullable Scope scope) {
    return new Operand(
        Block.NATIVE, address + span.offset(), span.bytes(), host, Block.NATIVE, scope, inUse);
  }

  private Operand operand(Block block, Object identity, Span span) {
    return new Operand(block, span.offset(), span.bytes(), host, identity, null, inUse);
  }

  /** The host's largest piece is kept from call to call, as a GPU keeps its own. Needs the lock. */
  public Loan borrow(Storage storage, long bytes) {
    Loan kept = spare;
    if (kept == null || !kept.serves(storage, bytes)) {
      return new Loan(storage, storage.borrow(bytes));
    }
    spare = null;
    return kept;
  }

  public void giveBack(Loan loan) {
    boolean keep =
        loan.storage.equals(host)
            && (spare == null || !spare.serves(loan.storage, loan.block().bytes()));
    freeLater(keep ? spare : loan);
    spare = keep ? loan : spare;
  }

  private void freeLater(@Nullable Loan loan) {
    if (loan != null) {
      executor.afterUnlock(
          () -> {
            var _ = loan.space.thenAccept(loan.storage::free);
          });
    }
  }

  /** As {@link Heap#expectLoans}. */
  public void expectLoans() {
    heap.expectLoans();
  }

  /** Frees everything. Called without the lock, when the rank's calls have ended. */
  public void close() {
    executor.locked(
        () -> {
          closed = true;
          List.copyOf(buffers).forEach(Allocation::retire);
          freeLater(spare);
          spare = null;
        });
    heap.retire();
  }
}
