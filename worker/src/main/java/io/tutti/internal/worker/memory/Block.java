package io.tutti.internal.worker.memory;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A piece of memory of any kind: where it lies, and who can reach it. */
public final class Block {
  /** Any native memory of this process, with the address as the offset. */
  public static final Block NATIVE = new Block(null, null, null, 0, Long.MAX_VALUE);

  private final @Nullable Region region;
  private final @Nullable Memory memory;
  private final @Nullable MemorySegment base;
  private final long address;
  private final long bytes;

  private Block(
      @Nullable Region region,
      @Nullable Memory memory,
      @Nullable MemorySegment base,
      long address,
      long bytes) {
    this.region = region;
    this.memory = memory;
    this.base = base;
    this.address = address;
    this.bytes = bytes;
  }

  Block(Region region, long offset, long bytes) {
    this(region, null, null, region.address() + offset, bytes);
  }

  public Block(Memory memory, long address, long bytes) {
    this(null, memory, null, address, bytes);
  }

  /** Creates one of the Java heap, which the host reaches through a segment. */
  public Block(Memory memory, MemorySegment base) {
    this(null, memory, base, 0, base.byteSize());
  }

  /** Returns null if it is the host's native memory. */
  public @Nullable Memory memory() {
    return memory;
  }

  /** Returns the segment in which its addresses are offsets, if it lies on the Java heap. */
  public @Nullable MemorySegment base() {
    return base;
  }

  /** Returns whether the host can copy from it and to it, by its base and address. */
  public boolean isDirect() {
    return memory == null || base != null;
  }

  /** Returns whether other workers of this host can read it in place. */
  public boolean isShared() {
    return region != null && region.id() != Region.PRIVATE;
  }

  public long address() {
    return address;
  }

  public long bytes() {
    return bytes;
  }

  /** Only a {@link Heap}'s blocks have one. */
  public Region region() {
    return requireNonNull(region);
  }

  /** Returns where it starts in its region. */
  public long offset() {
    return address - region().address();
  }
}
