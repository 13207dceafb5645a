package io.tutti.internal.worker.memory;

import static java.util.Objects.requireNonNull;

import io.tutti.TuttiException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One rank's CPU memory. Thread-safe.
 *
 * <p>Small blocks share slabs, and a large one has a region to itself. No region ever passes to
 * another rank, because a Java 17 client cannot unmap it. Each starts with a header that holds the
 * word described at {@link io.tutti.internal.spi.Buffer.Location}.
 */
public final class Heap {
  private static final long HEADER_BYTES = CacheLines.BYTES;
  private static final long LARGE_BYTES = 1 << 20;
  private static final long SLAB_BYTES = 16 << 20;
  private static final long RESERVE_STEP_BYTES = 256 << 10;

  /** Data about the size of the cache is quicker in small pages, which scatter over its sets. */
  private static final long HUGE_PAGES_FROM_BYTES = 8 << 20;

  /** A region of which the first {@code usedBytes} are in blocks or free. */
  private static final class Slab {
    final Region region;
    long usedBytes = HEADER_BYTES;

    Slab(Region region) {
      this.region = region;
    }

    long start() {
      return region.address() + HEADER_BYTES;
    }
  }

  private final SharedFolder folder;
  private final Budget budget;
  private final Consumer<Region> disposal;
  private final NavigableMap<Long, Slab> slabs = new TreeMap<>();
  private final FreeRanges free = new FreeRanges();
  private final BlockViews views = new BlockViews();

  /** The slab that grows when no free range fits. It stays when it is empty. */
  private @Nullable Slab newest;

  private volatile long hugePagesFromBytes = HUGE_PAGES_FROM_BYTES;
  private boolean retired;

  /**
   * Creates an empty heap.
   *
   * @param disposal given each region that is no longer used, to close
   */
  public Heap(SharedFolder folder, Budget budget, Consumer<Region> disposal) {
    this.folder = folder;
    this.budget = budget;
    this.disposal = disposal;
  }

  /** Returns zeroed memory that starts on a cache line. */
  public Block allocate(long bytes) {
    long padded = Raw.alignUp(Math.clamp(bytes, 1, Long.MAX_VALUE / 2), CacheLines.BYTES);
    budget.charge(padded);
    try {
      if (padded >= LARGE_BYTES) {
        long regionBytes = Raw.alignUp(HEADER_BYTES + padded, Mapping.PAGE_BYTES);
        return new Block(newRegion(regionBytes, regionBytes), HEADER_BYTES, padded);
      }
      Block block = carve(padded);
      Raw.ALL.asSlice(block.address(), padded).fill((byte) 0);
      return block;
    } catch (IOException e) {
      budget.refund(padded);
      throw new TuttiException("out of memory: " + e.getMessage(), e);
    }
  }

  /** As {@link Storage#view}. */
  public MemorySegment view(Block block) {
    return views.of(block);
  }

  public void free(Block block) {
    boolean large = block.bytes() >= LARGE_BYTES;
    CompletableFuture<?> viewsGone =
        views.close(block, large ? BlockViews.MAPPING_BYTES : block.bytes());
    if (large) {
      block.region().keepAddressesUntil(viewsGone);
      disposal.accept(block.region());
    } else if (viewsGone == null) {
      freePiece(block);
    } else {
      var _ = viewsGone.thenRun(() -> freePiece(block));
    }
    budget.refund(block.bytes());
  }

  private void freePiece(Block block) {
    if (returnToSlab(block)) {
      disposal.accept(block.region());
    }
  }

  /** Notes that blocks may be lent to sockets, which handle them a page at a time. */
  public void expectLoans() {
    hugePagesFromBytes = Mapping.HUGE_PAGE_BYTES;
  }

  /** Stops keeping an empty slab, so that freeing the last block leaves nothing. */
  public void retire() {
    Slab spare;
    synchronized (this) {
      retired = true;
      spare = newest;
      if (spare == null || !dropIfEmpty(spare)) {
        return;
      }
    }
    disposal.accept(spare.region);
  }

  private synchronized Block carve(long bytes) throws IOException {
    long address = free.take(bytes);
    while (address == FreeRanges.NONE) {
      grow(bytes);
      address = free.take(bytes);
    }
    Region region = slabAt(address).region;
    return new Block(region, address - region.address(), bytes);
  }

  private void grow(long bytes) throws IOException {
    Slab slab = newest;
    long end = slab == null ? 0 : Raw.alignUp(slab.usedBytes + bytes, RESERVE_STEP_BYTES);
    if (slab == null || end > SLAB_BYTES || !slab.region.reserve(end)) {
      end = Raw.alignUp(HEADER_BYTES + bytes, RESERVE_STEP_BYTES);
      newest = slab = new Slab(newRegion(SLAB_BYTES, end));
      slabs.put(slab.start(), slab);
    }
    free.add(slab.region.address() + slab.usedBytes, end - slab.usedBytes);
    slab.usedBytes = end;
  }

  private Slab slabAt(long address) {
    return requireNonNull(slabs.floorEntry(address)).getValue();
  }

  /** Returns whether the block's slab is to be closed. */
  private synchronized boolean returnToSlab(Block block) {
    free.add(block.address(), block.bytes());
    Slab slab = slabAt(block.address());
    return (retired || !slab.equals(newest)) && dropIfEmpty(slab);
  }

  private boolean dropIfEmpty(Slab slab) {
    boolean empty = free.bytesAt(slab.start()) == slab.usedBytes - HEADER_BYTES;
    if (empty) {
      free.removeAt(slab.start());
      slabs.remove(slab.start());
      newest = slab.equals(newest) ? null : newest;
    }
    return empty;
  }

  private Region newRegion(long bytes, long reservedBytes) throws IOException {
    Region shared = folder.create(bytes, reservedBytes);
    if (shared == null) {
      return Region.anonymous(bytes);
    } else if (reservedBytes >= hugePagesFromBytes) {
      shared.useHugePages();
    }
    return shared;
  }
}
