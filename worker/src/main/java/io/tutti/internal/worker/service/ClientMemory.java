package io.tutti.internal.worker.service;

import static java.util.Objects.requireNonNull;

import io.tutti.Device;
import io.tutti.internal.worker.memory.ForeignBuffer;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.service.Courier.Piece;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Optional;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/** One of a client's arrays or buffers, which the engine reads and writes a piece at a time. */
final class ClientMemory implements ForeignBuffer, Memory {
  private final Courier courier;
  private final long number;
  private final long bytes;

  ClientMemory(Courier courier, long number, long bytes) {
    this.courier = courier;
    this.number = number;
    this.bytes = bytes;
  }

  @Override
  public Memory memory() {
    return this;
  }

  /** Never throws: a client that fails takes its rank's groups with it. */
  @Override
  public void check() {}

  @Override
  public Reader read(long address, long length) {
    return new Fetcher(address, address + length);
  }

  @Override
  public Writer write(long address, long length) {
    return new Storer(address, address + length);
  }

  @Override
  public long bytes() {
    return bytes;
  }

  @Override
  public Device device() {
    return Device.cpu();
  }

  @Override
  public Optional<Location> location() {
    return Optional.empty();
  }

  @Override
  public boolean needsAlignment() {
    return false;
  }

  @Override
  public void write(long offset, ByteBuffer source) {
    throw onlyInCalls();
  }

  @Override
  public void read(long offset, ByteBuffer target) {
    throw onlyInCalls();
  }

  @Override
  public void writeArray(long offset, Object array, int from, int count) {
    throw onlyInCalls();
  }

  @Override
  public void readArray(long offset, Object array, int from, int count) {
    throw onlyInCalls();
  }

  @Override
  public void fill(long offset, long count, int width, long pattern) {
    throw onlyInCalls();
  }

  @Override
  public void close() {}

  private static IllegalStateException onlyInCalls() {
    return new IllegalStateException("a worker reaches its client's memory in calls only");
  }

  private final class Fetcher implements Reader {
    private final Queue<Piece> pieces = new ArrayDeque<>(4);
    private final long end;
    private long unasked;
    private long consumed;

    Fetcher(long start, long end) {
      this.unasked = start;
      this.end = end;
    }

    @Override
    public long readable() {
      readAhead();
      Piece first = pieces.peek();
      return first != null && courier.hasArrived(first) ? first.bytes - consumed : 0;
    }

    @Override
    public long address() {
      return pieces.element().memory.address() + consumed;
    }

    @Override
    public void consume(long length) {
      consumed += length;
      if (length > 0 && consumed == pieces.element().bytes) {
        courier.giveBack(pieces.remove());
        consumed = 0;
        readAhead();
      }
    }

    @Override
    public void close() {
      pieces.forEach(courier::giveBack);
      pieces.clear();
      unasked = end;
    }

    private void readAhead() {
      while (unasked < end && (pieces.isEmpty() || pieces.size() < pieces.element().depth())) {
        Piece piece = courier.take(pieces.isEmpty());
        if (piece == null) {
          return;
        }
        pieces.add(piece);
        int length = (int) Math.min(end - unasked, piece.memory.byteSize());
        courier.send(piece, number, unasked, length, false);
        unasked += length;
      }
    }
  }

  private final class Storer implements Writer {
    private final Queue<Piece> sent = new ArrayDeque<>(4);
    private final long end;
    private long unsent;
    private @Nullable Piece filling;
    private int filled;

    Storer(long start, long end) {
      this.unsent = start;
      this.end = end;
    }

    @Override
    public long writable() {
      if (filling == null && unsent < end) {
        collect();
        boolean full = !sent.isEmpty() && sent.size() >= sent.element().depth();
        filling = full ? null : courier.take(sent.isEmpty());
      }
      return room();
    }

    @Override
    public long address() {
      return requireNonNull(filling).memory.address() + filled;
    }

    @Override
    public void commit(long length) {
      filled += (int) length;
      if (room() == 0) {
        flush();
      }
    }

    @Override
    public boolean isIdle() {
      flush();
      collect();
      return sent.isEmpty();
    }

    @Override
    public void close() {
      if (filling != null) {
        sent.add(filling);
        filling = null;
      }
      sent.forEach(courier::giveBack);
      sent.clear();
      unsent = end;
    }

    private long room() {
      return filling == null ? 0 : Math.min(end - unsent, filling.memory.byteSize()) - filled;
    }

    private void flush() {
      Piece piece = filling;
      if (piece != null && filled > 0) {
        sent.add(piece);
        filling = null;
        courier.send(piece, number, unsent, filled, true);
        unsent += filled;
        filled = 0;
      }
    }

    private void collect() {
      while (!sent.isEmpty() && courier.hasArrived(sent.element())) {
        courier.giveBack(sent.remove());
      }
    }
  }
}
