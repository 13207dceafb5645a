package io.tutti.internal.worker.link;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.frame.ProtocolException;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Export;
import io.tutti.internal.worker.memory.Importer;
import io.tutti.internal.worker.memory.Raw;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** One peer's device memory, which each of this worker's devices opens when first offered it. */
final class Imports {
  /** Far more allocations than fit on the devices of a host. */
  private static final int MOST_KNOWN = 1 << 22;

  private static final int MOST_HANDLE_BYTES = 64;

  private record Known(long bytes, Handle handle, Map<Importer, CompletableFuture<Block>> opened) {}

  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  private record Handle(byte[] value) {}

  private final Link link;
  private final Executor underLock;
  private final Map<Long, Known> known = new HashMap<>();
  private int closing;
  private boolean complained;

  Imports(Link link, Executor underLock) {
    this.link = link;
    this.underLock = underLock;
  }

  void add(Frame announcement) {
    if (announcement.payloadBytes > MOST_HANDLE_BYTES || known.size() >= MOST_KNOWN) {
      throw new ProtocolException("a malformed handle, or too many");
    }
    byte[] handle =
        Raw.ALL.asSlice(announcement.payload, announcement.payloadBytes).toArray(JAVA_BYTE);
    known.putIfAbsent(
        announcement.sequence, new Known(announcement.count, new Handle(handle), new HashMap<>()));
  }

  /** Returns whether {@link #find} must wait for the device, and starts that off. */
  boolean isOpening(long id, Importer device) {
    Known memory = known.get(id);
    return memory != null
        && !memory
            .opened
            .computeIfAbsent(device, _ -> device.open(memory.handle.value, memory.bytes))
            .isDone();
  }

  /** Returns null if the device has not opened it, could not, or has had to close it. */
  @Nullable Block find(long id, Importer device) {
    Known memory = known.get(id);
    CompletableFuture<Block> block = memory == null ? null : memory.opened.get(device);
    if (block == null || !block.isDone()) {
      return null;
    } else if (!block.isCompletedExceptionally()) {
      return block.resultNow();
    } else if (!complained) {
      complained = true;
      LoggerFactory.getLogger(Imports.class)
          .warn("{}; {}", block.exceptionNow().getMessage(), Export.WITHOUT_IPC);
    }
    return null;
  }

  /** Stops using an allocation now, and tells its owner when queued work has too. */
  void giveBack(long id) {
    Known memory = known.remove(id);
    if (memory == null) {
      return;
    }
    // Not on this thread, which has the lock.
    Executor later = Thread::startVirtualThread;
    Runnable answer =
        () -> {
          closing--;
          link.sendControl(FrameType.RETURN, id, 0, 0);
        };
    closing++;
    if (memory.opened.isEmpty()) {
      answer.run();
    } else {
      var _ = close(memory).thenRunAsync(() -> underLock.execute(answer), later);
    }
  }

  void giveBackAll() {
    List.copyOf(known.keySet()).forEach(this::giveBack);
  }

  boolean isClosingAny() {
    return closing > 0;
  }

  void close() {
    for (Known memory : known.values()) {
      var _ = close(memory);
    }
    known.clear();
  }

  private static CompletableFuture<?> close(Known memory) {
    return CompletableFuture.allOf(
        memory.opened.entrySet().stream()
            .map(it -> it.getValue().thenCompose(it.getKey()::close).handle((_, _) -> true))
            .toArray(CompletableFuture<?>[]::new));
  }
}
