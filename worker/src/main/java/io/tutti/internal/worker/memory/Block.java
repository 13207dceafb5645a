package io.tutti.internal.worker.memory;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A piece of memory of any kind: where it lies, and who can reach it. */
public final class Block {
  /** Any native memory of this process, with the address as the offset. */
  public static final Block NATIVE = new Block(null, null, null, null, 0, Long.MAX_VALUE);

  private final @Nullable Region region;
  private final @Nullable Memory memory;
  private final @Nullable MemorySegment base;
  private final @Nullable Export export;
  private final long address;
  private final long bytes;

  private Block(
      @Nullable Region region,
      @Nullable Memory memory,
      @Nullable MemorySegment base,
      @Nullable Export export,
      long address,
      long bytes) {
    this.region = region;
    this.memory = memory;
    this.base = base;
    this.export = export;
    this.address = address;
    this.bytes = bytes;
  }

  Block(Region region, long offset, long bytes) {
    this(region, null, null, null, region.address() + offset, bytes);
  }

  public Block(Memory memory, long address, long bytes) {
    this(memory, address, bytes, null);
  }

  public Block(Memory memory, long address, long bytes, @Nullable Export export) {
    this(null, memory, null, export, address, bytes);
  }

  /** Creates one of the Java heap, which the host reaches through a segment. */
  public Block(Memory memory, MemorySegment base) {
    this(null, memory, base, null, 0, base.byteSize());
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

  /** Returns how other workers' devices can reach it, if they can. */
  public @Nullable Export export() {
    return export;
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
