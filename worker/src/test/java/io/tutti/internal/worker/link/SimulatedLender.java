package io.tutti.internal.worker.link;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.tcp.SocketTransport;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.link.transport.Transport;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Region;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.SocketChannel;

/** A real TCP transport on a simulated wire, with the loans that need a kernel simulated too. */
final class SimulatedLender implements Transport {
  private final SimulatedWire wire;
  private final Transport socket;

  /** The rest of a loan's frame. Its payload only keeps the place of what the wire will read. */
  private ByteBuffer unsent = ByteBuffer.allocate(0);

  SimulatedLender(SimulatedWire wire) {
    this.wire = wire;
    socket = new SocketTransport(wire);
  }

  @Override
  public boolean suitsLoan(long bytes) {
    return true;
  }

  @Override
  public boolean tryLend(Frame frame, Region region) {
    if (!flushed()) {
      return false;
    }
    try {
      FileChannel file = FileChannel.open(region.file());
      wire.lend(Frame.HEADER_BYTES, file, frame.payload - region.address(), frame.payloadBytes);
    } catch (IOException e) {
      return false;
    }
    unsent = ByteBuffer.allocate(Frame.HEADER_BYTES + frame.payloadBytes);
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment header = arena.allocate(Frame.HEADER_BYTES, Long.BYTES);
      Raw.putInt(header.address(), frame.encode(header.address()));
      MemorySegment.ofBuffer(unsent).copyFrom(header);
    }
    flush();
    return true;
  }

  @Override
  public boolean tryWrite(Frame frame) {
    wire.write(unsent);
    return !unsent.hasRemaining() && socket.tryWrite(frame);
  }

  @Override
  public void flush() {
    wire.write(unsent);
    socket.flush();
  }

  @Override
  public boolean flushed() {
    return !unsent.hasRemaining() && socket.flushed();
  }

  @Override
  public boolean poll(Sink sink, boolean readSocket) throws IOException {
    return socket.poll(sink, readSocket);
  }

  @Override
  public Medium medium() {
    return socket.medium();
  }

  @Override
  public SocketChannel socket() {
    return null;
  }

  @Override
  public void close() {
    socket.close();
  }
}
