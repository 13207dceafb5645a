package io.tutti.internal.worker.tensor;

import static java.util.Objects.requireNonNull;

import io.tutti.TuttiException;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Storage;
import java.lang.foreign.MemorySegment;
import java.util.IdentityHashMap;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A span as its worker finds it. What is held or claimed is guarded by the executor's lock. */
public final class Operand {
  public final Block block;

  /** Where it starts in its block. */
  public final long offset;

  /** Where scratch that is to lie beside it comes from. */
  public final Storage storage;

  private final long bytes;

  /** What all spans of the same memory share. */
  private final Object identity;

  /** Null unless the worker owns the memory. */
  private final @Nullable Allocation allocation;

  /** The rank's memories that unfinished calls use, by identity. */
  private final IdentityHashMap<Object, Claims> inUse;

  /** Its buffer's, while it is held. They are reused once the buffer has none. */
  private @Nullable Claims claims;

  /** The lifetime of a direct buffer's memory, which the program may end. */
  private final MemorySegment.@Nullable Scope scope;

  Operand(
      Block block,
      long offset,
      long bytes,
      Storage storage,
      Object identity,
      MemorySegment.@Nullable Scope scope,
      IdentityHashMap<Object, Claims> inUse) {
    this.block = block;
    this.offset = offset;
    this.bytes = bytes;
    this.storage = storage;
    this.identity = identity;
    this.inUse = inUse;
    allocation = identity instanceof Allocation owned ? owned : null;
    this.scope = scope;
  }

  /** Returns its address, which is valid only while its buffer is open or held. */
  public long address() {
    return block.address() + offset;
  }

  public void checkOpen() {
    if (allocation != null) {
      allocation.checkOpen();
    } else if (!isAlive()) {
      throw new IllegalStateException("the wrapped buffer's arena is closed");
    }
  }

  private boolean isAlive() {
    return scope == null || scope.isAlive();
  }

  /** Returns whether its buffer is open, and no unfinished call uses that. */
  public boolean isFree() {
    return (allocation == null ? isAlive() : allocation.isUsable())
        && (inUse.isEmpty() || !inUse.containsKey(identity));
  }

  /** Throws if its memory has failed, or its client has given this worker up. It must be held. */
  public void checkMemory() {
    if (allocation != null && allocation.isDisowned()) {
      throw new TuttiException("the tensor's client has given this worker up, and may be writing");
    } else if (!block.isDirect()) {
      requireNonNull(block.memory()).check();
    }
  }

  /** For the caller's memory on a GPU, returns what says when queued work has let go of it. */
  public @Nullable BooleanSupplier fence() {
    return identity instanceof DeviceBuffer lent ? lent.fence() : null;
  }

  /** Returns the claims on its buffer, which must be held. */
  public Claims claims() {
    return requireNonNull(claims);
  }

  public Claims.Claim claim(Claims.Access access) {
    return new Claims.Claim(offset, offset + bytes, access);
  }

  /** Returns an unfinished call's access that one of its claims would race with, if any. */
  public Claims.@Nullable Access findRival(Claims.Claim claim) {
    Claims others = inUse.isEmpty() ? null : inUse.get(identity);
    return others == null ? null : others.findRival(claim);
  }

  /** Keeps the memory and claims the range, once none of the holder's claims has a rival. */
  public void hold(Object holder, Claims.Claim claim) {
    Claims shared = inUse.isEmpty() ? null : inUse.get(identity);
    if (shared == null) {
      shared = claims != null ? claims : new Claims();
      inUse.put(identity, shared);
    }
    claims = shared;
    shared.add(holder, claim);
  }

  public void drop(Object holder, Claims.Claim claim) {
    if (claims().remove(holder, claim)) {
      inUse.remove(identity);
      if (allocation != null) {
        allocation.releaseIfUnused();
      }
    }
  }
}
