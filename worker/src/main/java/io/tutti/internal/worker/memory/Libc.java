package io.tutti.internal.worker.memory;

import static io.tutti.internal.worker.memory.Downcalls.bind;
import static io.tutti.internal.worker.memory.Downcalls.call;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.invoke.MethodHandle;
import java.nio.file.Path;

/**
 * The few Linux calls that the JDK lacks, or ties to arenas and interrupts: closing a shared arena
 * stops every thread, and an interrupt closes a file channel.
 */
public final class Libc {
  static final int READ_ONLY = 0;
  static final int READ_WRITE = 2;

  static final int PROT_NONE = 0;
  static final int PROT_READ = 1;
  static final int PROT_READ_WRITE = 3;
  static final int MAP_FIXED = 0x10;
  static final int MAP_SHARED_FIXED = 0x01 | MAP_FIXED;
  static final int MAP_PRIVATE_ANONYMOUS = 0x02 | 0x20;
  static final int MADV_REMOVE = 9;
  static final int MADV_HUGEPAGE = 14;
  static final int MADV_POPULATE_WRITE = 23;
  static final int MADV_COLLAPSE = 25;

  private static final int CLOSE_ON_EXEC = 0x80000;
  private static final int SEEK_END = 2;
  private static final int LOCK_EXCLUSIVE_NOW = 2 | 4;
  private static final int INTERRUPTED = 4;

  private static final MethodHandle OPEN = bind("open", JAVA_INT, JAVA_LONG, JAVA_INT);
  private static final MethodHandle CLOSE = bind("close", JAVA_INT, JAVA_INT);
  private static final MethodHandle LSEEK = bind("lseek", JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_INT);
  private static final MethodHandle FLOCK = bind("flock", JAVA_INT, JAVA_INT, JAVA_INT);
  private static final MethodHandle FALLOCATE =
      bind("posix_fallocate", JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG);
  private static final MethodHandle MMAP =
      bind("mmap", JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG);
  private static final MethodHandle MUNMAP = bind("munmap", JAVA_INT, JAVA_LONG, JAVA_LONG);
  private static final MethodHandle MADVISE =
      bind("madvise", JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT);
  private static final MethodHandle ALIGNED_ALLOC =
      bind("aligned_alloc", JAVA_LONG, JAVA_LONG, JAVA_LONG);
  private static final MethodHandle FREE = bind("free", JAVA_INT, JAVA_LONG);

  private static final MethodHandle GETPAGESIZE = bind("getpagesize", JAVA_INT);

  private Libc() {}

  /** An open file or folder. */
  record Descriptor(int number) implements AutoCloseable {
    long size() {
      return call(() -> (long) LSEEK.invokeExact(number, 0L, SEEK_END));
    }

    /** Takes a lock that ends with this descriptor, or with the process. */
    boolean tryLock() {
      return call(() -> (int) FLOCK.invokeExact(number, LOCK_EXCLUSIVE_NOW)) == 0;
    }

    /** Backs a range with pages. Touching an unbacked page of a full tmpfs kills the JVM. */
    boolean reserve(long offset, long bytes) {
      long error;
      do {
        error = call(() -> (int) FALLOCATE.invokeExact(number, offset, bytes));
      } while (error == INTERRUPTED);
      return error == 0;
    }

    @Override
    public void close() {
      Libc.close(number);
    }
  }

  static Descriptor open(Path path, int mode) throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      int number = open(arena.allocateFrom(path.toString()).address(), mode);
      if (number < 0) {
        throw new IOException("cannot open " + path);
      }
      return new Descriptor(number);
    }
  }

  /** Takes the address of a C string, and returns a descriptor's number or else -1. */
  static int open(long path, int mode) {
    return (int) call(() -> (int) OPEN.invokeExact(path, mode | CLOSE_ON_EXEC));
  }

  static long pageBytes() {
    return call(() -> (int) GETPAGESIZE.invokeExact());
  }

  public static void close(int descriptor) {
    call(() -> (int) CLOSE.invokeExact(descriptor));
  }

  static long mmap(long address, long bytes, int protection, int flags, int descriptor)
      throws IOException {
    long mapped =
        call(() -> (long) MMAP.invokeExact(address, bytes, protection, flags, descriptor, 0L));
    if (mapped == -1) {
      throw new IOException("the system refused to map " + bytes + " bytes");
    }
    return mapped;
  }

  static void munmap(long address, long bytes) {
    call(() -> (int) MUNMAP.invokeExact(address, bytes));
  }

  /** Gives advice, and returns whether the kernel took it. */
  static boolean madvise(long address, long bytes, int advice) {
    return call(() -> (int) MADVISE.invokeExact(address, bytes, advice)) == 0;
  }

  /** Returns 0 if there is no memory. */
  static long allocate(long alignment, long bytes) {
    return call(() -> (long) ALIGNED_ALLOC.invokeExact(alignment, bytes));
  }

  static void free(long address) {
    call(() -> (int) FREE.invokeExact(address));
  }
}
