package io.tutti.internal.worker.link;

import io.tutti.internal.worker.link.transport.ByteStream;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;

/** One end of a simulated connection. What it is given arrives only when it is told to carry it. */
final class SimulatedWire implements ByteStream {
  /** Unread bytes, of which the first {@link #arrivedBytes} have reached the other end. */
  private final ByteBuffer sent;

  private SimulatedWire other = this;
  private int arrivedBytes;
  private boolean closed;
  private boolean endArrived;

  SimulatedWire(int capacityBytes) {
    sent = ByteBuffer.allocate(capacityBytes);
  }

  /** Returns the other end. */
  SimulatedWire connect() {
    other = new SimulatedWire(sent.capacity());
    other.other = this;
    return other;
  }

  /** Lets up to this many bytes arrive, and returns how many did. */
  int carry(int mostBytes) {
    int bytes = Math.min(mostBytes, sent.position() - arrivedBytes);
    arrivedBytes += bytes;
    endArrived = closed && arrivedBytes == sent.position();
    return bytes;
  }

  /** Closes it, and loses what has not arrived. */
  void cut() {
    sent.position(arrivedBytes);
    close();
  }

  @Override
  public int read(ByteBuffer target) {
    int bytes = Math.min(target.remaining(), other.arrivedBytes);
    if (bytes == 0) {
      return other.endArrived ? -1 : 0;
    }
    target.put(other.sent.slice(0, bytes));
    other.sent.flip().position(bytes).compact();
    other.arrivedBytes -= bytes;
    return bytes;
  }

  @Override
  public void write(ByteBuffer source) {
    int bytes = closed ? 0 : Math.min(source.remaining(), sent.remaining());
    sent.put(source.slice(source.position(), bytes));
    source.position(source.position() + bytes);
  }

  @Override
  public void write(ByteBuffer[] sources) {
    for (ByteBuffer source : sources) {
      write(source);
    }
  }

  @Override
  public SocketChannel socket() {
    return null;
  }

  @Override
  public void close() {
    closed = true;
  }
}
