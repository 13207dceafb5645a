package io.tutti.internal.worker.engine;

import static com.google.common.base.Preconditions.checkArgument;

import io.tutti.Device;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.cuda.Gpu;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Heap;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** One rank on its worker, and the owner of its buffers and groups. */
final class Rank implements RankBackend {
  private final String job;
  private final int worldRank;
  private final long id;
  private final Machinery machinery;
  private final Executor executor;
  private final EngineSettings settings;
  private final Heap heap;
  private final BiConsumer<Rank, String> onEnd;
  private final Set<Group> groups = new LinkedHashSet<>();
  private final Set<Allocation> buffers = new HashSet<>();
  private @Nullable Block spareScratch;
  private int inFlight;
  private boolean ended;

  /**
   * Creates a rank.
   *
   * @param onEnd told once, without the lock, why the rank failed, or "" if it left in good order
   */
  Rank(
      String job,
      int worldRank,
      long id,
      Machinery machinery,
      EngineSettings settings,
      Heap heap,
      BiConsumer<Rank, String> onEnd) {
    this.job = job;
    this.worldRank = worldRank;
    this.id = id;
    this.machinery = machinery;
    this.settings = settings;
    this.heap = heap;
    this.onEnd = onEnd;
    executor = machinery.executor();
  }

  String job() {
    return job;
  }

  int maxOperationsInFlight() {
    return settings.maxOperationsInFlight();
  }

  long id() {
    return id;
  }

  @Override
  public Buffer allocate(Device device, long bytes) {
    checkArgument(bytes >= 0, "cannot allocate %s bytes", bytes);
    Block block =
        device.isCuda() ? machinery.gpus.get(device).allocate(bytes) : heap.allocate(bytes);
    Allocation buffer = new Allocation(this, block, bytes);
    executor.locked(
        () -> {
          if (ended) {
            buffer.retire(executor);
          }
          checkAlive();
          buffers.add(buffer);
        });
    return buffer;
  }

  void closeBuffer(Allocation buffer) {
    executor.locked(
        () -> {
          buffers.remove(buffer);
          buffer.retire(executor);
        });
  }

  /** Called without the lock. */
  void free(Block block) {
    Gpu gpu = Gpu.of(block);
    if (gpu == null) {
      heap.free(block);
    } else {
      gpu.free(block);
    }
  }

  @Override
  public GroupBackend openGroup() {
    executor.lock();
    try {
      checkAlive();
      Group group = new Group(this, machinery);
      groups.add(group);
      return new GroupHandle(group, settings.selection());
    } finally {
      executor.unlock();
    }
  }

  private void checkAlive() {
    if (ended) {
      throw new IllegalStateException("rank " + worldRank + " of job '" + job + "' is closed");
    }
  }

  /** Throws unless the tensor is this rank's. Needs no lock. */
  void checkOwns(@Nullable Span span) {
    if (span != null && !(span.buffer() instanceof Allocation buffer && equals(buffer.owner))) {
      throw new IllegalArgumentException(
          "the tensor belongs to another rank than rank " + worldRank + " of job '" + job + "'");
    }
  }

  /** Throws unless another operation may start. */
  void checkRoom() {
    if (inFlight >= settings.maxOperationsInFlight()) {
      throw tooManyOperations();
    }
  }

  private TuttiException tooManyOperations() {
    return new TuttiException(
        "rank %d of job '%s' has %d operations in flight; wait for some, or raise the worker's %s"
            .formatted(worldRank, job, inFlight, "--max-operations"));
  }

  /** Pins the calls' buffers, or throws and pins none. */
  void admit(ReadyCall[] calls) {
    checkRoom();
    for (ReadyCall call : calls) {
      call.checkOpen();
    }
    inFlight++;
    for (ReadyCall call : calls) {
      call.pin();
    }
  }

  void dismiss(ReadyCall[] calls) {
    inFlight--;
    for (ReadyCall call : calls) {
      call.unpin(executor);
    }
  }

  /**
   * Lends memory with any contents. The largest piece on the device used last is kept from call to
   * call.
   */
  Block borrowScratch(@Nullable Gpu gpu, long bytes) {
    Block spare = spareScratch;
    if (spare == null || spare.bytes() < bytes || !Objects.equals(spare.device(), gpu)) {
      return gpu == null ? heap.allocate(bytes) : gpu.borrow(bytes);
    }
    spareScratch = null;
    return spare;
  }

  void returnScratch(Block scratch) {
    boolean keep =
        spareScratch == null
            || spareScratch.bytes() < scratch.bytes()
            || !Objects.equals(spareScratch.device(), scratch.device());
    freeLater(keep ? spareScratch : scratch);
    spareScratch = keep ? scratch : spareScratch;
  }

  private void freeLater(@Nullable Block block) {
    if (block != null) {
      executor.afterUnlock(() -> free(block));
    }
  }

  void expectLoans() {
    heap.expectLoans();
  }

  void expectStrayReaders() {
    heap.expectStrayReaders();
  }

  /** Leaves groups side by side, and throws the first mismatch that no call has reported. */
  void closeGroups(Collection<Group> chosen) {
    List<Failure> unreported = new ArrayList<>();
    executor.locked(
        () -> {
          List<Leave> leaves =
              List.copyOf(chosen).stream().filter(Group::beginClosing).map(Leave::new).toList();
          leaves.forEach(executor::run);
          for (Leave leave : leaves) {
            groups.remove(leave.group);
            unreported.add(leave.group.finishClosing());
          }
        });
    unreported.removeIf(Objects::isNull);
    if (!unreported.isEmpty()) {
      throw Failures.toException(unreported.getFirst());
    }
  }

  @Override
  public void fail(String reason) {
    end(reason);
  }

  @Override
  public void close() {
    end("");
  }

  private void end(String failure) {
    executor.lock();
    try {
      if (ended) {
        return;
      }
      ended = true;
      if (!failure.isEmpty()) {
        groups.forEach(group -> group.failOwnRank("failed: " + failure));
      }
    } finally {
      executor.unlock();
    }
    try {
      if (failure.isEmpty()) {
        closeGroups(groups);
      }
    } finally {
      executor.locked(this::releaseAll);
      heap.retire();
      onEnd.accept(this, failure);
    }
  }

  /** A failed rank's groups stay failed rather than closed, so that its callers learn why. */
  private void releaseAll() {
    groups.forEach(Group::finishClosing);
    buffers.forEach(buffer -> buffer.retire(executor));
    buffers.clear();
    freeLater(spareScratch);
    spareScratch = null;
  }
}
