package io.tutti.internal.worker.link.tcp;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.memory.Libc;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Region;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Sends {@link FrameType#LOAN} frames, one at a time, whose payload the kernel takes straight from
 * a tensor's pages. It keeps the tensor's file open meanwhile, so that the frame can be finished
 * whatever becomes of the tensor.
 */
final class Lender {
  /** A loan costs one more round trip, and must be long enough for that to be a small part. */
  private static final long BYTES_PER_ROUND_TRIP_MICRO = 16 << 10;

  private final NativeSocket socket;
  private final MemorySegment header = Arena.ofAuto().allocate(Frame.HEADER_BYTES, Long.BYTES);
  private boolean allowed;
  private int headerBytesLeft;
  private int file;
  private long offset;
  private int bytesLeft;

  Lender(NativeSocket socket) {
    this.socket = socket;
  }

  /** Returns whether an offer of this length is quicker lent than copied. */
  boolean pays(long bytes) {
    return bytes > Medium.TCP.inlineBytes()
        && bytes / BYTES_PER_ROUND_TRIP_MICRO >= socket.leastRoundTripMicros();
  }

  /** Takes a frame whose payload lies in the region, unless it has no file that can be sent. */
  boolean begin(Frame frame, Region region) {
    file = region.openToRead();
    if (file < 0) {
      return false;
    }
    allowed = allowed || socket.canSend(file);
    if (!allowed) {
      Libc.close(file);
      return false;
    }
    Raw.putInt(header.address(), frame.encode(header.address()));
    headerBytesLeft = Frame.HEADER_BYTES;
    offset = frame.payload - region.address();
    bytesLeft = frame.payloadBytes;
    flush();
    return true;
  }

  void flush() {
    if (headerBytesLeft > 0) {
      long rest = header.address() + Frame.HEADER_BYTES - headerBytesLeft;
      headerBytesLeft -= socket.sendAhead(rest, headerBytesLeft);
    }
    if (headerBytesLeft == 0 && bytesLeft > 0) {
      int sent = socket.sendFile(file, offset, bytesLeft);
      offset += sent;
      bytesLeft -= sent;
      if (bytesLeft == 0) {
        Libc.close(file);
      }
    }
  }

  boolean flushed() {
    return bytesLeft == 0;
  }

  void close() {
    if (!flushed()) {
      Libc.close(file);
    }
    headerBytesLeft = 0;
    bytesLeft = 0;
  }
}
