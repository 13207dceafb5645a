package io.tutti.internal.worker.link;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.tcp.SocketTransport;
import io.tutti.internal.worker.link.transport.Transport;
import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.memory.Raw;
import java.io.EOFException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** The far end of a worker's TCP link, which sends whatever frames a test makes up. */
public final class ScriptedPeer implements AutoCloseable {
  private final SimulatedWire wire;
  private final SimulatedWire workersEnd;
  private final Pool pool = new Pool();
  private final Transport transport;
  private final List<Long> wordsHeard = new ArrayList<>(List.of(0L));

  ScriptedPeer(SimulatedWire wire, SimulatedWire workersEnd) {
    this.wire = wire;
    this.workersEnd = workersEnd;
    transport = new SocketTransport(wire);
  }

  public void send(Frame header, byte[] payload) {
    long address = pool.take(payload.length);
    Raw.view(address, payload.length).put(payload);
    transport.tryWrite(header.carrying(address, payload.length));
    pool.give(address, payload.length);
    wire.carry(Integer.MAX_VALUE);
  }

  /** Returns the ids and signatures that the worker has sent, which no fuzzer could guess. */
  public List<Long> listen() throws IOException {
    workersEnd.carry(Integer.MAX_VALUE);
    try {
      transport.poll((FrameSink) this::hear, true);
    } catch (EOFException e) {
      wire.close();
    }
    return wordsHeard;
  }

  private boolean hear(Frame frame) {
    wordsHeard.add(frame.signature);
    if (frame.payloadBytes == Outflow.DESCRIPTION_BYTES) {
      wordsHeard.add(Raw.getLong(frame.payload));
    }
    return true;
  }

  public void hangUp() {
    wire.close();
    wire.carry(Integer.MAX_VALUE);
  }

  @Override
  public void close() {
    transport.close();
    pool.close();
  }
}
