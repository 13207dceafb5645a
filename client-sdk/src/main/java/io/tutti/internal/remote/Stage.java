package io.tutti.internal.remote;

import static java.util.Objects.requireNonNull;

import io.tutti.Receipt;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.wire.Lane;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A rank's tensor in shared memory that stands in for the caller's memory in small calls, which so
 * take the worker's short path and need none of the client's threads while they run.
 *
 * <p>A call is copied here when it is made, so no unfinished one may write what it uses. Its result
 * is copied back when it ends, or as soon as a later collective shows that it has.
 */
final class Stage {
  static final int BYTES = 512 << 10;
  private static final int ALIGNMENT = 64;

  /** Its tensor, and this process's mapping of that. */
  record Memory(Buffer buffer, MappedContents contents) {}

  /** Null if there is none. */
  private volatile @Nullable Memory memory;

  private final Supplier<@Nullable Memory> allocator;
  private final AtomicBoolean asked = new AtomicBoolean();

  // Guarded by this. Room is given out upwards, and all comes back when no call has any.
  private final List<Place> places = new ArrayList<>();
  private long top;

  private final AtomicLong lastTicket = new AtomicLong();
  private volatile boolean inUse;

  /** Takes what asks the worker for the memory, and gives null if there is none. */
  Stage(Supplier<@Nullable Memory> allocator) {
    this.allocator = allocator;
  }

  /** Returns the room that a call needs, or 0 if it has no memory of the caller's, or too much. */
  static long roomFor(Call call) {
    long bytes = aligned(callersBytes(call.in())) + aligned(callersBytes(call.out()));
    return bytes <= BYTES ? bytes : 0;
  }

  /**
   * Returns whether a call may be staged while others of its group are unfinished. Receives that
   * share memory land in an order that only the worker knows. And sharing may be unseen: a buffer
   * with another or with a tensor, and a byte array with a read-only buffer, which a later call
   * could read before this one's result is copied back.
   */
  static boolean mayQueue(Call call) {
    Object out = baseOf(call.out());
    return call.kind() != Kind.RECV
        && call.kind() != Kind.SEND_RECV
        && !(baseOf(call.in()) instanceof ByteBuffer)
        && !(out instanceof ByteBuffer || out instanceof byte[]);
  }

  private static @Nullable Object baseOf(@Nullable Span span) {
    return span != null && span.buffer() instanceof CallerMemory callers ? callers.base() : null;
  }

  /** Returns whether {@link #take} would succeed now. The first time, that asks the worker. */
  boolean hasRoom(long bytes) {
    if (!asked.get() && asked.compareAndSet(false, true)) {
      memory = allocator.get();
    }
    return isFree(bytes);
  }

  /** Lets go of the mapping. The worker frees its memory with the rank. */
  synchronized void close() {
    asked.set(true);
    memory = null;
  }

  private synchronized boolean isFree(long bytes) {
    return memory != null && places.size() < Lane.SLOTS && top + bytes <= BYTES;
  }

  /**
   * Finds room for a call of the given rank, or returns null.
   *
   * @param order shared by calls that run in the order in which they were made
   */
  synchronized @Nullable Place take(Call call, int rank, Object order) {
    long bytes = roomFor(call);
    if (!isFree(bytes)) {
      return null;
    }
    Place place = new Place(call, rank, order, top);
    top += bytes;
    places.add(place);
    inUse = true;
    return place;
  }

  /** Returns a number that no call that is staged from now on has reached. */
  long ticket() {
    return lastTicket.get();
  }

  /** Copies back the results up to a ticket, since a later call of their order has succeeded. */
  void storeUpTo(long ticket, Object order) {
    if (inUse) {
      storeIf(place -> place.ticket <= ticket && place.order.equals(order));
    }
  }

  /** Copies back the results in a range that the worker asks for, as it does only after them. */
  void storeWithin(CallerMemory array, long offset, long bytes) {
    if (inUse) {
      storeIf(place -> place.writes(array, offset, bytes));
    }
  }

  private synchronized void storeIf(Predicate<Place> hasEnded) {
    for (Place place : places) {
      if (hasEnded.test(place)) {
        place.store(null);
      }
    }
  }

  private static long callersBytes(@Nullable Span span) {
    return span != null && span.buffer() instanceof CallerMemory ? span.bytes() : 0;
  }

  private static long aligned(long bytes) {
    return (bytes + ALIGNMENT - 1) & -ALIGNMENT;
  }

  /** One call's room, where its ranges overlap as they do in the caller's memory. */
  final class Place {
    final long start;

    private final long ticket = lastTicket.incrementAndGet();
    private final Memory staged = requireNonNull(memory);
    private final Call call;
    private final int rank;
    private final Object order;
    private final long inAt;
    private final long outAt;

    /** Null if there is no more to copy back. Guarded by the stage. */
    private @Nullable Span unstored;

    private Place(Call call, int rank, Object order, long start) {
      this.call = call;
      this.rank = rank;
      this.order = order;
      this.start = start;
      Span in = call.in();
      Span out = call.out();
      long shift =
          in != null && out != null && CallChecks.overlap(in, out)
              ? in.offset() - out.offset()
              : aligned(callersBytes(out));
      inAt = start + Math.max(0, shift);
      outAt = start + Math.max(0, -shift);
      unstored = callersBytes(out) > 0 && call.writes(rank) ? out : null;
    }

    /** Returns the call with this in place of the caller's memory. */
    Call standIn() {
      return call.on(standIn(call.in(), inAt), standIn(call.out(), outAt));
    }

    private @Nullable Span standIn(@Nullable Span span, long offset) {
      return span == null || !(span.buffer() instanceof CallerMemory)
          ? span
          : new Span(staged.buffer, span.type(), offset, span.count(), span.shape());
    }

    /** Copies what the call reads. */
    void load() {
      load(call.in(), inAt);
      if (call.readsOutput(rank)) {
        load(call.out(), outAt);
      }
    }

    private void load(@Nullable Span span, long at) {
      if (span != null && callersBytes(span) > 0) {
        span.buffer().read(span.offset(), staged.contents.piece(at, (int) span.bytes()));
      }
    }

    /** Copies back what it has written, once. */
    void store(@Nullable Receipt receipt) {
      synchronized (Stage.this) {
        Span out = unstored;
        if (out != null) {
          long bytes = receipt == null ? out.bytes() : receipt.count() * out.type().bytes();
          out.buffer().write(out.offset(), staged.contents.piece(outAt, (int) bytes));
          unstored = null;
        }
      }
    }

    void giveBack() {
      synchronized (Stage.this) {
        places.remove(this);
        inUse = !places.isEmpty();
        top = inUse ? top : 0;
      }
    }

    private boolean writes(CallerMemory array, long offset, long bytes) {
      Span out = unstored;
      return out != null
          && out.buffer().equals(array)
          && offset < out.offset() + out.bytes()
          && out.offset() < offset + bytes;
    }
  }
}
