package io.tutti.internal.worker.memory;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Access to native memory by address.
 *
 * <p>One constant segment spans the address space, so the compiler drops its bounds and liveness
 * checks, and the data path allocates no views. In return, whoever passes an address has checked
 * its range and keeps its memory mapped.
 */
public final class Raw {
  /** The segment in which an offset is an address. */
  @SuppressWarnings("restricted")
  public static final MemorySegment ALL = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

  private static final VarHandle INT = JAVA_INT.varHandle();
  private static final VarHandle LONG = JAVA_LONG.varHandle();

  /** Up to here, the JDK's copy takes longer to choose its way than to copy. */
  private static final int FEW_BYTES = 24;

  private Raw() {}

  public static int getInt(long address) {
    return ALL.get(JAVA_INT_UNALIGNED, address);
  }

  public static void putInt(long address, int value) {
    ALL.set(JAVA_INT_UNALIGNED, address, value);
  }

  public static long getLong(long address) {
    return ALL.get(JAVA_LONG_UNALIGNED, address);
  }

  public static void putLong(long address, long value) {
    ALL.set(JAVA_LONG_UNALIGNED, address, value);
  }

  public static int getIntAcquire(long address) {
    return (int) INT.getAcquire(ALL, address);
  }

  public static void putIntRelease(long address, int value) {
    INT.setRelease(ALL, address, value);
  }

  public static long getLongAcquire(long address) {
    return (long) LONG.getAcquire(ALL, address);
  }

  public static void putLongRelease(long address, long value) {
    LONG.setRelease(ALL, address, value);
  }

  /** The ranges may overlap if the target comes first. */
  public static void copy(long from, long to, long bytes) {
    if (bytes < 0 || bytes > FEW_BYTES || (bytes & (Integer.BYTES - 1)) != 0) {
      copyAny(from, to, bytes);
      return;
    }
    for (long done = 0; done != bytes; done += Integer.BYTES) {
      putInt(to + done, getInt(from + done));
    }
  }

  /** Copies between ranges that lie in heap segments or, where a base is null, at addresses. */
  public static void copy(
      @Nullable MemorySegment fromBase,
      long from,
      @Nullable MemorySegment toBase,
      long to,
      long bytes) {
    if (fromBase == null && toBase == null) {
      copy(from, to, bytes);
    } else if (!copyFew(fromBase, from, toBase, to, bytes)) {
      copyAny(fromBase == null ? ALL : fromBase, from, toBase == null ? ALL : toBase, to, bytes);
    }
  }

  private static boolean copyFew(
      @Nullable MemorySegment fromBase,
      long from,
      @Nullable MemorySegment toBase,
      long to,
      long bytes) {
    if (bytes < 0 || bytes > FEW_BYTES) {
      return false;
    }
    return fromBase == null
        ? toBase != null && FewElements.fromNative(from, toBase, to, bytes)
        : toBase == null && FewElements.toNative(fromBase, from, to, bytes);
  }

  private static void copyAny(
      MemorySegment fromBase, long from, MemorySegment toBase, long to, long bytes) {
    MemorySegment.copy(fromBase, from, toBase, to, bytes);
  }

  private static void copyAny(long from, long to, long bytes) {
    MemorySegment.copy(ALL, from, ALL, to, bytes);
  }

  /** Returns a view for the JDK's channels. */
  public static ByteBuffer view(long address, int bytes) {
    return ALL.asSlice(address, bytes).asByteBuffer();
  }

  /** Rounds up to a multiple of a power of two. */
  public static long alignUp(long value, long alignment) {
    return (value + alignment - 1) & -alignment;
  }
}
