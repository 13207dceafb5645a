package io.tutti.internal.worker.tensor;

import static com.google.common.base.Preconditions.checkArgument;

import io.tutti.Device;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.cuda.Gpus;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Heap;
import io.tutti.internal.worker.memory.Storage;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One rank's buffers and scratch, on every device. */
public final class RankMemory {
  /** Memory with any contents, which a collective borrows. */
  public record Loan(Storage storage, Block block) {}

  private final String owner;
  private final Heap heap;
  private final HostStorage host;
  private final Gpus gpus;
  private final Executor executor;

  // Guarded by the lock.
  private final Set<Allocation> buffers = new HashSet<>();
  private @Nullable Loan spare;
  private boolean closed;

  /** Takes its owner's name, such as "rank 2 of job 'demo'". */
  public RankMemory(String owner, Heap heap, Gpus gpus, Executor executor) {
    this.owner = owner;
    this.heap = heap;
    this.gpus = gpus;
    this.executor = executor;
    host = new HostStorage(heap);
  }

  /** The one place that knows which kinds of memory there are. */
  private Storage storageOf(Device device) {
    return device.isCuda() ? gpus.get(device) : host;
  }

  /** Returns new, zeroed memory. Called without the lock. */
  public Buffer allocate(Device device, long bytes) {
    checkArgument(bytes >= 0, "cannot allocate %s bytes", bytes);
    Allocation buffer = new Allocation(storageOf(device), bytes, executor, buffers);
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

  /** Throws unless the tensor is this rank's. Needs no lock. */
  public void checkOwns(@Nullable Span span) {
    if (span != null && !(span.buffer() instanceof Allocation buffer && buffer.isAmong(buffers))) {
      throw new IllegalArgumentException("the tensor belongs to another rank than " + owner);
    }
  }

  /** The largest piece on the device used last is kept from call to call. Needs the lock. */
  public Loan borrow(Storage storage, long bytes) {
    Loan kept = spare;
    if (kept == null || !serves(kept, storage, bytes)) {
      return new Loan(storage, storage.borrow(bytes));
    }
    spare = null;
    return kept;
  }

  public void giveBack(Loan loan) {
    boolean keep = spare == null || !serves(spare, loan.storage, loan.block.bytes());
    freeLater(keep ? spare : loan);
    spare = keep ? loan : spare;
  }

  private static boolean serves(Loan loan, Storage storage, long bytes) {
    return loan.storage.equals(storage) && loan.block.bytes() >= bytes;
  }

  private void freeLater(@Nullable Loan loan) {
    if (loan != null) {
      executor.afterUnlock(() -> loan.storage.free(loan.block));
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
