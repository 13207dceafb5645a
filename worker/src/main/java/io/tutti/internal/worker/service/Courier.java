package io.tutti.internal.worker.service;

import static com.google.common.base.Preconditions.checkState;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Event;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.wire.Transfers;
import io.tutti.internal.wire.Window;
import io.tutti.internal.worker.memory.CacheLines;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * Carries pieces of one client's memory to and from the worker. Nothing here waits.
 *
 * <p>A piece is a slot of the window where one is free, and otherwise private memory whose bytes
 * travel on the stream. Whoever holds no piece always gets one, if only a small one, so no call can
 * starve another.
 */
final class Courier {
  private static final int LARGE_PIECES = Transfers.WINDOW_CHUNKS;
  private static final int SMALL_PIECE_BYTES = 16 << 10;

  /** Worker's memory for part of one of the client's arrays. */
  static final class Piece {
    final MemorySegment memory;

    /** Negative for private memory. */
    private final int slot;

    private final Deque<Piece> home;

    /** How many bytes it was last sent for. */
    int bytes;

    private boolean storing;
    private boolean travelling;
    private boolean refused;
    private boolean abandoned;

    private Piece(MemorySegment memory, int slot, Deque<Piece> home) {
      this.memory = memory;
      this.slot = slot;
      this.home = home;
    }

    /** Returns how many such pieces one range should have under way. The stream is further. */
    int depth() {
      return slot < 0 ? 16 : 4;
    }
  }

  private final Outbox outbox;

  // Stacks, since the piece used last is still in the cache.
  private final Deque<Piece> slots = new ArrayDeque<>();
  private final Deque<Piece> large = new ArrayDeque<>();
  private final Deque<Piece> small = new ArrayDeque<>();

  private final Queue<Piece> inWindow = new ArrayDeque<>();
  private final Map<Long, Piece> onStream = new HashMap<>();
  private @Nullable Arena arena;
  private @Nullable Window window;
  private long posted;
  private long lastRequest;
  private int unmade = LARGE_PIECES;
  private int held;
  private boolean closed;

  Courier(Outbox outbox) {
    this.outbox = outbox;
  }

  /**
   * Makes a new buffer the window. Its mapping here outlives the rank's memory, as a lane's does.
   */
  synchronized void openWindow(Buffer.Location location) throws IOException {
    checkState(window == null && !closed, "the rank has a window already, or is closed");
    try (FileChannel file = FileChannel.open(location.file(), READ, WRITE)) {
      MemorySegment memory =
          file.map(FileChannel.MapMode.READ_WRITE, location.offset(), Window.BYTES, arena());
      window = new Window(memory.asByteBuffer());
      for (int slot = 0; slot < Window.SLOTS; slot++) {
        slots.add(new Piece(memory.asSlice(Window.start(slot), Window.SLOT_BYTES), slot, slots));
      }
    }
  }

  /**
   * Returns a piece to give back later, or null if the caller must do without.
   *
   * @param needed whether the caller has none. Half of the pieces are kept for those.
   */
  synchronized @Nullable Piece take(boolean needed) {
    if (closed) {
      return null;
    }
    collect();
    boolean mapped = window != null && window.isMapped();
    Piece piece;
    if (mapped && slots.size() > (needed ? 0 : Window.SLOTS / 2)) {
      piece = slots.pop();
    } else if (!needed && (mapped || large.size() + unmade <= LARGE_PIECES / 2)) {
      return null;
    } else if (!large.isEmpty()) {
      piece = large.pop();
    } else if (unmade > 0) {
      piece = make(Transfers.CHUNK_BYTES, large);
      unmade--;
    } else {
      piece = small.isEmpty() ? make(SMALL_PIECE_BYTES, small) : small.pop();
    }
    held++;
    piece.abandoned = false;
    return piece;
  }

  /** Asks the client to fill a piece from an array, or to store it there. */
  synchronized void send(Piece piece, long array, long offset, int bytes, boolean store) {
    piece.bytes = bytes;
    piece.storing = store;
    piece.travelling = true;
    if (piece.slot >= 0) {
      inWindow.add(piece);
      if (requireNonNull(window).post(posted++, array, offset, bytes, piece.slot, store)) {
        outbox.send(Event.newBuilder().setWakeWindow(true));
      }
      return;
    }
    var access = Event.Access.newBuilder().setId(++lastRequest).setArray(array).setOffset(offset);
    if (store) {
      access.setStore(ByteString.copyFrom(piece.memory.asSlice(0, bytes).asByteBuffer()));
    } else {
      access.setFetch(bytes);
    }
    onStream.put(lastRequest, piece);
    outbox.send(Event.newBuilder().setAccess(access));
  }

  /** Takes the client's answer to a request on the stream. */
  synchronized void served(Command.Served answer) {
    Piece piece = onStream.remove(answer.getAccess());
    if (piece == null || closed) {
      return;
    }
    boolean whole = answer.getData().size() == (piece.storing ? 0 : piece.bytes);
    if (whole) {
      answer.getData().copyTo(piece.memory.asByteBuffer());
    }
    arrive(piece, answer.getRefused() || !whole);
  }

  /** Returns whether the client has done what it was asked. It refuses only for a failed call. */
  synchronized boolean hasArrived(Piece piece) {
    if (piece.travelling) {
      collect();
    }
    return !piece.travelling && !piece.refused;
  }

  synchronized void giveBack(Piece piece) {
    piece.abandoned = true;
    if (!piece.travelling) {
      piece.home.push(piece);
    }
    held--;
    freeIfUnused();
  }

  /** Frees the pieces, once the engine has given all of them back. */
  synchronized void close() {
    closed = true;
    freeIfUnused();
  }

  private void collect() {
    Window open = window;
    if (open != null && !inWindow.isEmpty()) {
      long served = Math.min(open.served(), posted);
      for (long number = posted - inWindow.size(); number < served; number++) {
        arrive(inWindow.remove(), open.wasRefused(number));
      }
    }
  }

  private static void arrive(Piece piece, boolean refused) {
    piece.travelling = false;
    piece.refused = refused;
    if (piece.abandoned) {
      piece.home.push(piece);
    }
  }

  private Piece make(int bytes, Deque<Piece> home) {
    return new Piece(arena().allocate(bytes, CacheLines.BYTES), -1, home);
  }

  @SuppressWarnings("MustBeClosedChecker") // freeIfUnused closes it.
  private Arena arena() {
    if (arena == null) {
      arena = Arena.ofShared();
    }
    return arena;
  }

  private void freeIfUnused() {
    if (closed && held == 0 && arena != null) {
      arena.close();
      arena = null;
      window = null;
    }
  }
}
