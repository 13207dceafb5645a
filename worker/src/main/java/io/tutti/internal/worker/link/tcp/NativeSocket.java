package io.tutti.internal.worker.link.tcp;

import static io.tutti.internal.worker.memory.Downcalls.bind;
import static io.tutti.internal.worker.memory.Downcalls.call;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static java.nio.ByteOrder.BIG_ENDIAN;

import io.tutti.internal.worker.memory.Raw;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.channels.SocketChannel;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * What Linux offers on a non-blocking TCP socket and the JDK does not. Its {@code transferTo} would
 * not do: after an interrupt, it does not say how much it has sent.
 *
 * <p>It must not be used once the channel is closed, when its number may be another file's.
 */
final class NativeSocket {
  private static final int AF_INET = 2;
  private static final int AF_INET6 = 10;
  private static final int IPPROTO_TCP = 6;
  private static final int TCP_INFO = 11;
  private static final int TCP_NOTSENT_LOWAT = 25;
  private static final int MSG_MORE = 0x8000;

  // Where struct tcp_info has tcpi_bytes_acked, tcpi_notsent_bytes and tcpi_min_rtt.
  private static final int ACKED_OFFSET = 120;
  private static final int UNSENT_OFFSET = 144;
  private static final int LEAST_ROUND_TRIP_OFFSET = 148;

  private static final int RESULT_BYTES = LEAST_ROUND_TRIP_OFFSET + Integer.BYTES;

  private static final MethodHandle GETSOCKNAME =
      bind("getsockname", JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG);
  private static final MethodHandle GETPEERNAME =
      bind("getpeername", JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG);
  private static final MethodHandle GETSOCKOPT =
      bind("getsockopt", JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG);
  private static final MethodHandle SETSOCKOPT =
      bind("setsockopt", JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_INT);
  private static final MethodHandle SEND =
      bind("send", JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT);
  private static final MethodHandle SENDFILE =
      bind("sendfile", JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG);

  /** What a call fills in, and then the word that holds its length. */
  private final MemorySegment result = Arena.ofAuto().allocate(RESULT_BYTES + Integer.BYTES, 8);

  private final long length = result.address() + RESULT_BYTES;
  private int number;

  private NativeSocket() {}

  /**
   * Finds a connected channel among the process's files by its two addresses, since the JDK keeps
   * its number to itself. Returns null if it is not found.
   */
  static @Nullable NativeSocket find(SocketChannel channel) {
    NativeSocket socket = new NativeSocket();
    try (DirectoryStream<Path> files = Files.newDirectoryStream(Path.of("/proc/self/fd"))) {
      for (Path file : files) {
        socket.number = Integer.parseInt(file.getFileName().toString());
        if (channel.getLocalAddress().equals(socket.address(GETSOCKNAME))
            && channel.getRemoteAddress().equals(socket.address(GETPEERNAME))) {
          return socket;
        }
      }
      return null;
    } catch (IOException | DirectoryIteratorException e) {
      return null;
    }
  }

  private @Nullable InetSocketAddress address(MethodHandle function) throws UnknownHostException {
    Raw.putInt(length, RESULT_BYTES);
    if (call(() -> (int) function.invokeExact(number, result.address(), length)) != 0) {
      return null;
    }
    MemorySegment host =
        switch (result.get(JAVA_SHORT, 0)) {
          case AF_INET -> result.asSlice(4, 4);
          case AF_INET6 -> result.asSlice(8, 16);
          default -> null;
        };
    int port = Short.toUnsignedInt(result.get(JAVA_SHORT.withOrder(BIG_ENDIAN), 2));
    return host == null
        ? null
        : new InetSocketAddress(InetAddress.getByAddress(host.toArray(JAVA_BYTE)), port);
  }

  /** Returns the shortest recent round trip, or over an hour if the kernel does not know it. */
  long leastRoundTripMicros() {
    return Integer.toUnsignedLong(Raw.getInt(readInfo() + LEAST_ROUND_TRIP_OFFSET));
  }

  /** Tells the limit what has been acknowledged and what is unsent, and applies any change. */
  void adjust(UnsentLimit limit) {
    long info = readInfo();
    long ackedBytes = Raw.getLong(info + ACKED_OFFSET);
    if (limit.update(System.nanoTime(), ackedBytes, Raw.getInt(info + UNSENT_OFFSET))) {
      apply(limit);
    }
  }

  void apply(UnsentLimit limit) {
    long value = result.address();
    Raw.putInt(value, limit.bytes());
    call(
        () ->
            (int)
                SETSOCKOPT.invokeExact(
                    number, IPPROTO_TCP, TCP_NOTSENT_LOWAT, value, Integer.BYTES));
  }

  /**
   * Returns the address of a {@code struct tcp_info}, with -1 in the fields that the kernel lacks.
   */
  private long readInfo() {
    long info = result.fill((byte) -1).address();
    Raw.putInt(length, RESULT_BYTES);
    call(() -> (int) GETSOCKOPT.invokeExact(number, IPPROTO_TCP, TCP_INFO, info, length));
    return info;
  }

  /** Sends bytes that are to share a packet with the next. Returns how many the socket took. */
  int sendAhead(long address, long bytes) {
    return taken(call(() -> (long) SEND.invokeExact(number, address, bytes, MSG_MORE)));
  }

  /** Returns whether {@link #sendFile} is allowed: a sandbox may forbid it. */
  boolean canSend(int file) {
    return call(() -> (long) SENDFILE.invokeExact(number, file, 0L, 0L)) == 0;
  }

  /** Sends a part of an open file, with no copy. Returns how many bytes the socket took. */
  int sendFile(int file, long offset, long bytes) {
    long position = result.address();
    Raw.putLong(position, offset);
    return taken(call(() -> (long) SENDFILE.invokeExact(number, file, position, bytes)));
  }

  /** An error is a full socket, or else a broken connection, which reading reports. */
  private static int taken(long outcome) {
    return (int) Math.max(0, outcome);
  }
}
