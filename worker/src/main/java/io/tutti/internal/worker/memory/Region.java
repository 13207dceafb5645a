package io.tutti.internal.worker.memory;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Memory that this worker writes: a shared-memory file, or private memory where that is full. */
public final class Region {
  /** The id of every region that other processes cannot map. */
  public static final long PRIVATE = 0;

  private final long id;
  private final @Nullable Path file;
  private final Mapping mapping;
  private long reservedBytes;
  private boolean offerWithdrawn;
  private volatile @Nullable CompletableFuture<?> viewsGone;

  /** The file's path as a C string, kept so that sending allocates nothing. */
  private @Nullable MemorySegment nativePath;

  private Region(long id, @Nullable Path file, Mapping mapping, long reservedBytes) {
    this.id = id;
    this.file = file;
    this.mapping = mapping;
    this.reservedBytes = reservedBytes;
  }

  public static Region anonymous(long bytes) throws IOException {
    return new Region(PRIVATE, null, Mapping.anonymous(bytes), bytes);
  }

  static Region shared(long id, Path file, long bytes, long reservedBytes) throws IOException {
    try {
      try (RandomAccessFile sized = new RandomAccessFile(file.toFile(), "rw")) {
        sized.setLength(bytes);
      }
      try (Libc.Descriptor descriptor = Libc.open(file, Libc.READ_WRITE)) {
        if (!descriptor.reserve(0, reservedBytes)) {
          throw new IOException("no room for " + file);
        }
        Mapping mapping = Mapping.shared(descriptor, bytes, Libc.PROT_READ_WRITE);
        return new Region(id, file, mapping, reservedBytes);
      }
    } catch (IOException e) {
      Files.deleteIfExists(file);
      throw e;
    }
  }

  /** Returns the number by which peers find the file, never used twice by a worker. */
  public long id() {
    return id;
  }

  public @Nullable Path file() {
    return file;
  }

  public Mapping mapping() {
    return mapping;
  }

  public long address() {
    return mapping.address();
  }

  /** Returns whether the client has given up on this worker, and so may be writing here. */
  public boolean isDisowned() {
    return file != null && isDisowned(mapping);
  }

  /** The same, for any mapping of a region's file, such as a peer's. */
  public static boolean isDisowned(Mapping region) {
    return Raw.getIntAcquire(region.address()) != 0;
  }

  /** Returns a descriptor for {@link Libc#close}, or -1 if there is no file or it cannot be had. */
  public int openToRead() {
    if (file == null) {
      return -1;
    } else if (nativePath == null) {
      nativePath = Arena.ofAuto().allocateFrom(file.toString());
    }
    return Libc.open(nativePath.address(), Libc.READ_ONLY);
  }

  /** Makes the first {@code bytes} safe to touch, unless shared memory is full. */
  boolean reserve(long bytes) {
    if (bytes <= reservedBytes || file == null) {
      return true;
    }
    try (Libc.Descriptor descriptor = Libc.open(file, Libc.READ_WRITE)) {
      if (descriptor.reserve(reservedBytes, bytes - reservedBytes)) {
        reservedBytes = bytes;
      }
      return bytes <= reservedBytes;
    } catch (IOException e) {
      return false;
    }
  }

  /** Works even where the tmpfs would not choose huge pages by itself. */
  void useHugePages() {
    Libc.madvise(address(), reservedBytes & -Mapping.HUGE_PAGE_BYTES, Libc.MADV_COLLAPSE);
  }

  /** Notes that a peer may be reading here until it hears of an abort. Needs the engine's lock. */
  public void noteOfferWithdrawn() {
    offerWithdrawn = true;
  }

  public boolean hadOfferWithdrawn() {
    return offerWithdrawn;
  }

  /** Closes it, and returns its pages now, though a client that cannot unmap still maps them. */
  public void discard() {
    if (file != null && reservedBytes > Mapping.PAGE_BYTES) {
      Libc.madvise(
          address() + Mapping.PAGE_BYTES, reservedBytes - Mapping.PAGE_BYTES, Libc.MADV_REMOVE);
    }
    close();
  }

  /** Removes the file's name. It is never truncated, which would kill a process that reads it. */
  public void unlink() {
    if (file != null) {
      SharedFolder.deleteQuietly(file);
    }
  }

  /** Has closing leave blank pages at its addresses, for as long as views of it may remain. */
  void keepAddressesUntil(@Nullable CompletableFuture<?> gone) {
    viewsGone = gone;
  }

  public void close() {
    unlink();
    CompletableFuture<?> gone = viewsGone;
    if (gone == null) {
      mapping.unmap();
    } else {
      mapping.blank();
      var _ = gone.thenRun(mapping::unmap);
    }
  }
}
