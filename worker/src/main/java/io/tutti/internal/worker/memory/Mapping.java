package io.tutti.internal.worker.memory;

import java.io.IOException;
import java.nio.file.Path;

/** A range of this process's address space, which must not be touched after {@link #unmap}. */
public record Mapping(long address, long bytes) {
  /** As much as 64 KiB, on some ARM and POWER kernels. */
  static final long PAGE_BYTES = Libc.pageBytes();

  private static final long SMALLEST_FILE_BYTES = 4096;
  static final long HUGE_PAGE_BYTES = 2 << 20;

  /** Maps zeroed memory that no other process can see. */
  public static Mapping anonymous(long bytes) throws IOException {
    Mapping mapping = aligned(bytes, Libc.PROT_READ_WRITE);
    Libc.madvise(mapping.address, bytes, Libc.MADV_HUGEPAGE);
    return mapping;
  }

  /** Maps the whole of another worker's file, read-only. */
  public static Mapping readOnly(Path file) throws IOException {
    return whole(file, Libc.READ_ONLY, Libc.PROT_READ);
  }

  /** Maps the whole of a file that this worker and another both write. */
  public static Mapping writable(Path file) throws IOException {
    return whole(file, Libc.READ_WRITE, Libc.PROT_READ_WRITE);
  }

  private static Mapping whole(Path file, int mode, int protection) throws IOException {
    try (Libc.Descriptor descriptor = Libc.open(file, mode)) {
      long bytes = descriptor.size();
      if (bytes < SMALLEST_FILE_BYTES) {
        throw new IOException(file + " is too short");
      }
      return shared(descriptor, bytes, protection);
    }
  }

  static Mapping shared(Libc.Descriptor file, long bytes, int protection) throws IOException {
    Mapping place = aligned(bytes, Libc.PROT_NONE);
    try {
      Libc.mmap(place.address, bytes, protection, Libc.MAP_SHARED_FIXED, file.number());
      return place;
    } catch (IOException e) {
      place.unmap();
      throw e;
    }
  }

  /** Starts on a huge page's boundary, without which the kernel cannot use them. */
  private static Mapping aligned(long bytes, int protection) throws IOException {
    long kept = Raw.alignUp(bytes, HUGE_PAGE_BYTES);
    long start = Libc.mmap(0, kept + HUGE_PAGE_BYTES, protection, Libc.MAP_PRIVATE_ANONYMOUS, -1);
    long address = Raw.alignUp(start, HUGE_PAGE_BYTES);
    if (address > start) {
      Libc.munmap(start, address - start);
    }
    Libc.munmap(address + kept, start + HUGE_PAGE_BYTES - address);
    return new Mapping(address, bytes);
  }

  /** Makes it all safe to write, unless shared memory is full or Linux is older than 5.14. */
  public boolean reserve() {
    return Libc.madvise(address, bytes, Libc.MADV_POPULATE_WRITE);
  }

  /** Lets go of the pages, and leaves the addresses valid. */
  void blank() {
    try {
      int flags = Libc.MAP_PRIVATE_ANONYMOUS | Libc.MAP_FIXED;
      Libc.mmap(address, bytes, Libc.PROT_READ_WRITE, flags, -1);
    } catch (IOException e) {
      // The old pages stay until it is unmapped.
    }
  }

  public void unmap() {
    Libc.munmap(address, Raw.alignUp(bytes, HUGE_PAGE_BYTES));
  }
}
