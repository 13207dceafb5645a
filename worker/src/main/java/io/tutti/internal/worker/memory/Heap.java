package io.tutti.internal.worker.memory;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.tutti.TuttiException;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.LongConsumer;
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
  private static final Range<Long> WHOLE_SLAB = Range.closedOpen(HEADER_BYTES, SLAB_BYTES);

  /** Data about the size of the cache is quicker in small pages, which scatter over its sets. */
  private static final long HUGE_PAGES_FROM_BYTES = 8 << 20;

  private final SharedFolder folder;
  private final Budget budget;
  private final LongConsumer onRegionClosed;
  private final Map<Region, RangeSet<Long>> freeRanges = new LinkedHashMap<>();
  private volatile boolean strayReaders;
  private volatile long hugePagesFromBytes = HUGE_PAGES_FROM_BYTES;
  private boolean retired;

  /**
   * Creates an empty heap.
   *
   * @param onRegionClosed told the id of each shared region that peers should unmap
   */
  public Heap(SharedFolder folder, Budget budget, LongConsumer onRegionClosed) {
    this.folder = folder;
    this.budget = budget;
    this.onRegionClosed = onRegionClosed;
  }

  /** Returns zeroed memory that starts on a cache line. */
  public Block allocate(long bytes) {
    long padded = padded(bytes);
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

  public void free(Block block) {
    if (block.bytes() >= LARGE_BYTES || returnToSlab(block)) {
      close(block.region());
    }
    budget.refund(block.bytes());
  }

  /** Notes that an offer was withdrawn, so that a peer may go on reading freed memory. */
  public void expectStrayReaders() {
    strayReaders = true;
  }

  /** Notes that blocks may be lent to sockets, which handle them a page at a time. */
  public void expectLoans() {
    hugePagesFromBytes = Mapping.HUGE_PAGE_BYTES;
  }

  /** Stops keeping an empty slab, so that freeing the last block leaves nothing. */
  public void retire() {
    Region spare;
    synchronized (this) {
      retired = true;
      spare = freeRanges.keySet().stream().filter(this::isEmpty).findAny().orElse(null);
      freeRanges.remove(spare);
    }
    if (spare != null) {
      close(spare);
    }
  }

  private static long padded(long bytes) {
    return Raw.alignUp(Math.clamp(bytes, 1, Long.MAX_VALUE / 2), CacheLines.BYTES);
  }

  private synchronized Block carve(long bytes) throws IOException {
    for (Map.Entry<Region, RangeSet<Long>> slab : freeRanges.entrySet()) {
      Block block = carve(slab.getKey(), slab.getValue(), bytes);
      if (block != null) {
        return block;
      }
    }
    Region slab = newRegion(SLAB_BYTES, Raw.alignUp(HEADER_BYTES + bytes, RESERVE_STEP_BYTES));
    RangeSet<Long> free = TreeRangeSet.create();
    free.add(Range.closedOpen(HEADER_BYTES + bytes, SLAB_BYTES));
    freeRanges.put(slab, free);
    return new Block(slab, HEADER_BYTES, bytes);
  }

  private static @Nullable Block carve(Region slab, RangeSet<Long> free, long bytes) {
    for (Range<Long> range : free.asRanges()) {
      long start = range.lowerEndpoint();
      long end = start + bytes;
      if (end <= range.upperEndpoint() && slab.reserve(Raw.alignUp(end, RESERVE_STEP_BYTES))) {
        free.remove(Range.closedOpen(start, end));
        return new Block(slab, start, bytes);
      }
    }
    return null;
  }

  /** Returns whether the block's slab is to be closed. */
  private synchronized boolean returnToSlab(Block block) {
    Region slab = block.region();
    requireNonNull(freeRanges.get(slab))
        .add(Range.closedOpen(block.offset(), block.offset() + block.bytes()));
    boolean surplus = isEmpty(slab) && (retired || freeRanges.size() > 1);
    if (surplus) {
      freeRanges.remove(slab);
    }
    return surplus;
  }

  private boolean isEmpty(Region slab) {
    return requireNonNull(freeRanges.get(slab)).encloses(WHOLE_SLAB);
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

  private void close(Region region) {
    // Reading a discarded page allocates it again, which kills the reader if the tmpfs is full.
    if (!strayReaders) {
      region.discardPages();
    }
    region.close();
    if (region.id() != Region.PRIVATE) {
      onRegionClosed.accept(region.id());
    }
  }
}
