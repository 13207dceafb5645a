package io.tutti.internal.wire;

import io.tutti.Receipt;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/**
 * Shared memory through which a client hands its worker one command at a time.
 *
 * <pre>
 *    0  long  id of the command that waits to be taken, or 0        client sets, either clears
 *    8  long  its serial number, which it shares with equal commands only
 *   16  int   its length
 *   20        its bytes: a Command.Operation message
 * 1792  long  id of the last command that succeeded                 worker
 * 1800  long  its receipt's count, or -1 without a receipt
 * 1808  int   the receipt's source
 * 1812  int   the receipt's tag
 * 1816  long  id of the last submitted command that has started     worker
 * 1920  long  1 while the worker sleeps                             worker
 * 1984  long  id of the command for which the client last slept     client
 * </pre>
 *
 * <p>A side that stops polling raises its flag and then looks once more; the other side publishes
 * and then reads that flag. All four accesses are volatile, so one of them sees the other, and a
 * sleeper is woken by a message on the rank's stream. Failures always travel on the stream.
 */
public final class Lane {
  /** The size of a lane. */
  public static final int BYTES = 2048;

  /** The most lanes that one rank may have. */
  public static final int MOST_PER_RANK = 8;

  private static final int POSTED = 0;
  private static final int SERIAL = 8;
  private static final int LENGTH = 16;
  private static final int COMMAND = 20;
  private static final int ANSWERED = 1792;
  private static final int COUNT = 1800;
  private static final int SOURCE = 1808;
  private static final int TAG = 1812;
  private static final int STARTED = 1816;
  private static final int WORKER_ASLEEP = 1920;
  private static final int CLIENT_ASLEEP = 1984;

  /** The size of the longest command that fits. */
  public static final int MOST_COMMAND_BYTES = ANSWERED - COMMAND;

  private static final VarHandle LONG =
      MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

  private final ByteBuffer memory;

  /** Wraps {@link #BYTES} bytes of a mapped file, aligned to 8. */
  public Lane(ByteBuffer memory) {
    this.memory = memory.order(ByteOrder.LITTLE_ENDIAN);
  }

  /** For the client: publishes a command, and returns whether the worker must be woken. */
  public boolean post(long id, long serial, byte[] command) {
    memory.putLong(SERIAL, serial).putInt(LENGTH, command.length).put(COMMAND, command);
    LONG.setVolatile(memory, POSTED, id);
    return (long) LONG.getVolatile(memory, WORKER_ASLEEP) != 0;
  }

  /** Returns the id of the command that waits to be taken, or 0. */
  public long posted() {
    return (long) LONG.getVolatile(memory, POSTED);
  }

  /** Takes a command: the worker to run it, or the client to send it another way. One succeeds. */
  public boolean take(long id) {
    return LONG.compareAndSet(memory, POSTED, id, 0L);
  }

  /** For the worker: returns the serial number of the command it took. */
  public long serial() {
    return memory.getLong(SERIAL);
  }

  /** For the worker: returns a copy, which the client cannot change, of the command it took. */
  public byte[] command() {
    int length = memory.getInt(LENGTH);
    if (length < 0 || length > MOST_COMMAND_BYTES) {
      throw new IllegalArgumentException("a lane cannot hold a command of " + length + " bytes");
    }
    byte[] command = new byte[length];
    memory.get(COMMAND, command);
    return command;
  }

  /** For the worker: tells that a submitted command has its place among the group's calls. */
  public void setStarted(long id) {
    LONG.setRelease(memory, STARTED, id);
  }

  public boolean isStarted(long id) {
    return (long) LONG.getAcquire(memory, STARTED) == id;
  }

  /** For the worker: publishes a success, and returns whether the client must be woken. */
  public boolean answer(long id, @Nullable Receipt receipt) {
    if (receipt == null) {
      memory.putLong(COUNT, -1);
    } else {
      memory.putLong(COUNT, receipt.count()).putInt(SOURCE, receipt.source());
      memory.putInt(TAG, receipt.tag());
    }
    LONG.setVolatile(memory, ANSWERED, id);
    return (long) LONG.getVolatile(memory, CLIENT_ASLEEP) == id;
  }

  /** For the client: returns whether this command has succeeded. */
  public boolean isAnswered(long id) {
    return (long) LONG.getVolatile(memory, ANSWERED) == id;
  }

  /** For the client: returns the receipt of the command that has succeeded. */
  public @Nullable Receipt receipt() {
    long count = memory.getLong(COUNT);
    return count < 0 ? null : new Receipt(memory.getInt(SOURCE), memory.getInt(TAG), count);
  }

  /** For the client: asks for this command's reply on the stream. Look once more afterwards. */
  public void setClientAsleep(long id) {
    // A future's waiter may come late, when the lane has passed on to a later command.
    long last;
    do {
      last = (long) LONG.getVolatile(memory, CLIENT_ASLEEP);
    } while (last < id && !LONG.compareAndSet(memory, CLIENT_ASLEEP, last, id));
  }

  /** For the worker: asks to be woken for the next command. Look once more afterwards. */
  public void setWorkerAsleep(boolean asleep) {
    LONG.setVolatile(memory, WORKER_ASLEEP, asleep ? 1L : 0L);
  }
}
