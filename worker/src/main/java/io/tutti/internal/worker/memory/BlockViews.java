package io.tutti.internal.worker.memory;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Shows blocks to a program, whose views may outlive them. What a stale view can reach is withheld
 * until the collector has found the view gone.
 */
final class BlockViews {
  /**
   * A program may make little garbage, so after withholding this much a collection is asked for.
   */
  private static final long BYTES_PER_COLLECTION = 64 << 20;

  /** What a mapping counts as. Linux allows a process about 65,000. */
  static final long MAPPING_BYTES = 16 << 10;

  private static final AtomicLong withheldBytes = new AtomicLong();

  private record View(MemorySegment segment, CompletableFuture<Boolean> gone) {}

  private final Map<Block, View> open = new ConcurrentHashMap<>();

  MemorySegment of(Block block) {
    return open.computeIfAbsent(block, BlockViews::create).segment;
  }

  @SuppressWarnings("restricted")
  private static View create(Block block) {
    CompletableFuture<Boolean> gone = new CompletableFuture<>();
    MemorySegment segment =
        MemorySegment.ofAddress(block.address())
            .reinterpret(block.bytes(), Arena.ofAuto(), _ -> gone.complete(true));
    return new View(segment, gone);
  }

  /**
   * Notes that a block is freed. Returns null if it had no view, or else when the last one is gone.
   *
   * @param costBytes what is withheld until then
   */
  @Nullable CompletableFuture<?> close(Block block, long costBytes) {
    View view = open.remove(block);
    if (view == null) {
      return null;
    }
    CompletableFuture<?> gone = view.gone;
    long withheld = withheldBytes.addAndGet(costBytes);
    if (withheld >= BYTES_PER_COLLECTION && withheldBytes.compareAndSet(withheld, 0)) {
      Thread.ofVirtual().name("tutti-collect").start(System::gc);
    }
    return gone;
  }
}
