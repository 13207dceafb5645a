package io.tutti.internal.worker.link;

import io.tutti.internal.worker.link.transport.ByteStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;

/** One end of a simulated connection. What it is given arrives only when it is told to carry it. */
final class SimulatedWire implements ByteStream {
  /** A stretch of the stream that holds whatever a file holds when it is read. */
  private record Loan(long start, long end, FileChannel file, long offset) {}

  /** Unread bytes, of which the first {@link #arrivedBytes} have reached the other end. */
  private final ByteBuffer sent;

  private final ArrayDeque<Loan> loans = new ArrayDeque<>();
  private SimulatedWire other = this;

  /** Where in the stream the unread bytes begin. */
  private long position;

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

  /** Has some of the bytes that are written next, after a gap, come from a file that it closes. */
  void lend(int gapBytes, FileChannel file, long offset, int bytes) {
    long start = position + sent.position() + gapBytes;
    loans.add(new Loan(start, start + bytes, file, offset));
  }

  /** Reads lent pages as late as a kernel may: when the receiver takes them. */
  private void readLoans(int bytes) throws IOException {
    for (Loan loan : loans) {
      long from = Math.max(loan.start, position);
      int length = (int) (Math.min(loan.end, position + bytes) - from);
      if (length > 0) {
        loan.file.read(
            sent.slice((int) (from - position), length), loan.offset + from - loan.start);
      }
    }
  }

  /** Closes the files of loans, which may outlive both ends' transports. */
  void endLoans() throws IOException {
    while (!loans.isEmpty()) {
      loans.remove().file.close();
    }
  }

  @Override
  public int read(ByteBuffer target) throws IOException {
    int bytes = Math.min(target.remaining(), other.arrivedBytes);
    if (bytes == 0) {
      return other.endArrived ? -1 : 0;
    }
    other.readLoans(bytes);
    target.put(other.sent.slice(0, bytes));
    other.sent.flip().position(bytes).compact();
    other.arrivedBytes -= bytes;
    other.position += bytes;
    while (!other.loans.isEmpty() && other.loans.element().end <= other.position) {
      other.loans.remove().file.close();
    }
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
