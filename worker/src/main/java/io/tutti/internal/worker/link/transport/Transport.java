package io.tutti.internal.worker.link.transport;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.memory.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.SocketChannel;
import org.jspecify.annotations.Nullable;

/**
 * Carries frames to one peer in order, and never blocks. One thread at a time uses it. Its {@code
 * toString} names it in the log.
 */
public interface Transport {
  /** A shorter payload is copied in less time than its file takes to open. */
  int MIN_LOAN_BYTES = 64 << 10;

  /** Part of the protocol: a reader refuses more. It is about all that a header can announce. */
  int MAX_LOAN_BYTES = (1 << 20) - 4096;

  /** Sets up one kind of transport. Both ends call theirs at the same point of the handshake. */
  interface Factory {
    /** Returns null, at both ends, if this kind cannot join them. */
    @Nullable Transport negotiate(Setup setup) throws IOException;
  }

  /** Where a transport puts what it reads. */
  interface Sink {
    /** Returns false to be given no more frames in this poll. */
    boolean deliver(Frame frame);

    /** Returns where the payload of a bulk frame lands, or null to drop it. */
    @Nullable Landing landing(long id);
  }

  Medium medium();

  /** Returns the socket whose traffic, or end, should wake a sleeping worker. */
  @Nullable SocketChannel socket();

  /** Takes the whole frame, or else none of it. */
  boolean tryWrite(Frame frame);

  /** The same, for a payload that is an offset in a heap segment, unless that is null. */
  default boolean tryWrite(Frame frame, @Nullable MemorySegment base) {
    if (base == null) {
      return tryWrite(frame);
    }
    frame.payloadBase = base;
    try {
      return tryWrite(frame);
    } finally {
      frame.payloadBase = null;
    }
  }

  /** Returns whether an offer of this length is best sent by {@link #tryLend}. */
  default boolean suitsLoan(long bytes) {
    return false;
  }

  /** As {@link #tryWrite}, but the payload, which lies in the region, is read at any time later. */
  default boolean tryLend(Frame frame, Region region) {
    return false;
  }

  /** Pushes on what was taken but not yet sent. */
  void flush();

  /** Returns whether all that was taken has been sent. */
  boolean flushed();

  /**
   * Delivers what has arrived, and returns whether there was anything.
   *
   * @param readSocket whether to spend a system call on the socket
   * @throws IOException once the peer has gone, and all that it sent is delivered
   */
  boolean poll(Sink sink, boolean readSocket) throws IOException;

  void close();
}
