package io.tutti.internal.wire;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Shared memory through which a worker reaches its client's arrays and buffers. The worker asks for
 * a slot to be filled from one or stored to one, and the client serves its requests in order.
 *
 * <pre>
 *    0  long  how many requests have been made                      worker
 *  128  long  how many have been served                             client
 *  256  long  1 once the client has mapped this                     client
 *  264  long  1 while none of the client's threads polls            client sets, either clears
 *  512        a ring of requests, as many as there are slots:       worker
 *        0  long  the array's number       16  int  bytes    24  int  1 to store, 0 to fill
 *        8  long  the byte offset in it    20  int  slot     28  int  1 if refused (client)
 * 4096        the slots
 * </pre>
 *
 * <p>A client that stops polling raises its flag and looks once more, as with a {@link Lane}.
 */
public final class Window {
  public static final int SLOTS = 64;

  /** Small enough to stay in the cache between the two sides' copies. */
  public static final int SLOT_BYTES = 128 << 10;

  private static final int POSTED = 0;
  private static final int SERVED = 128;
  private static final int MAPPED = 256;
  private static final int CLIENT_ASLEEP = 264;
  private static final int RING = 512;
  private static final int REQUEST_BYTES = 32;
  private static final int REFUSED = 28;
  private static final int FIRST_SLOT = 4096;

  /** The size of a window. */
  public static final int BYTES = FIRST_SLOT + SLOTS * SLOT_BYTES;

  private static final VarHandle LONG =
      MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

  /** Copies between the client's memory and a piece of the worker's. */
  public interface Server {
    /** Returns false, having done nothing, if no unfinished call has that range. */
    boolean copy(long array, long offset, ByteBuffer piece, boolean store);
  }

  private final ByteBuffer memory;

  /** Wraps {@link #BYTES} bytes of a mapped file, aligned to 8. */
  public Window(ByteBuffer memory) {
    this.memory = memory.order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Returns a slot's offset in the window. */
  public static int start(int slot) {
    return FIRST_SLOT + slot * SLOT_BYTES;
  }

  /** For the client: lets the worker use it. */
  public void setMapped() {
    setClientAsleep(true);
    LONG.setVolatile(memory, MAPPED, 1L);
  }

  public boolean isMapped() {
    return (long) LONG.getVolatile(memory, MAPPED) != 0;
  }

  /** For the worker: publishes the next request, and returns whether the client must be woken. */
  public boolean post(long number, long array, long offset, int bytes, int slot, boolean store) {
    int at = request(number);
    memory.putLong(at, array).putLong(at + 8, offset).putInt(at + 16, bytes).putInt(at + 20, slot);
    memory.putInt(at + 24, store ? 1 : 0).putInt(at + REFUSED, 0);
    LONG.setVolatile(memory, POSTED, number + 1);
    return (long) LONG.getVolatile(memory, CLIENT_ASLEEP) != 0
        && LONG.compareAndSet(memory, CLIENT_ASLEEP, 1L, 0L);
  }

  public long posted() {
    return (long) LONG.getVolatile(memory, POSTED);
  }

  public long served() {
    return (long) LONG.getAcquire(memory, SERVED);
  }

  /** For the client: serves the oldest request that is not served yet. */
  public void serve(long number, Server server) {
    int at = request(number);
    ByteBuffer piece = memory.slice(start(memory.getInt(at + 20)), memory.getInt(at + 16));
    boolean store = memory.getInt(at + 24) != 0;
    if (!server.copy(memory.getLong(at), memory.getLong(at + 8), piece, store)) {
      memory.putInt(at + REFUSED, 1);
    }
    LONG.setRelease(memory, SERVED, number + 1);
  }

  /** For the worker: returns whether a request that has been served was refused. */
  public boolean wasRefused(long number) {
    return memory.getInt(request(number) + REFUSED) != 0;
  }

  /** For the client: asks to be woken for the next request. Look once more afterwards. */
  public void setClientAsleep(boolean asleep) {
    LONG.setVolatile(memory, CLIENT_ASLEEP, asleep ? 1L : 0L);
  }

  private static int request(long number) {
    return RING + (int) (number & (SLOTS - 1)) * REQUEST_BYTES;
  }
}
