package io.tutti.internal.worker.memory;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;

/** A piece of a region, handed out by a {@link Heap}, or a piece of a device's memory. */
public final class Block {
  private final @Nullable Region region;
  private final @Nullable Memory memory;
  private final long address;
  private final long bytes;

  Block(Region region, long offset, long bytes) {
    this.region = region;
    this.bytes = bytes;
    memory = null;
    address = region.address() + offset;
  }

  public Block(Memory memory, long address, long bytes) {
    this.memory = memory;
    this.address = address;
    this.bytes = bytes;
    region = null;
  }

  /** Returns null if it is the host's. */
  public @Nullable Memory memory() {
    return memory;
  }

  public long address() {
    return address;
  }

  public long bytes() {
    return bytes;
  }

  /** Only the host's blocks have one. */
  public Region region() {
    return requireNonNull(region);
  }

  /** Returns where it starts in its region. */
  public long offset() {
    return address - region().address();
  }
}
