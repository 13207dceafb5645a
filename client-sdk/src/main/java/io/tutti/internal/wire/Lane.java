package io.tutti.internal.wire;

import io.tutti.Receipt;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/**
 * Shared memory through which a client queues commands for its worker. A command has a slot until
 * it ends, and commands end in any order.
 *
 * <pre>
 *    0  long  1 while the worker sleeps                             worker
 *  128  long  id of the last submitted command that has started     worker
 * 1024        a ring of posts, as many as there are slots:          client
 *        0  long  its place in the queue, from 1, written last     24  short  its slot
 *        8  long  the command's id                                 26  short  1 if submitted
 *       16  long  its serial number, shared with equal ones only   28  int    its length
 * 2048        the slots:
 *        0  long  id of the last command that succeeded             worker
 *        8  long  its receipt's count, or -1 without a receipt
 *       16  int   the receipt's source
 *       20  int   the receipt's tag
 *      128  long  id of the command for which the client last slept client
 *      256        the command: a Command.Operation message          client
 * </pre>
 *
 * <p>A side that stops polling raises its flag and then looks once more; the other side publishes
 * and then reads that flag. All four accesses are volatile, so one of them sees the other, and a
 * sleeper is woken by a message on the rank's stream. Failures always travel on the stream.
 */
public final class Lane {
  /** The most commands that may be unfinished in one lane. */
  public static final int SLOTS = 32;

  /** The most lanes that one rank may have. */
  public static final int MOST_PER_RANK = 8;

  private static final int WORKER_ASLEEP = 0;
  private static final int STARTED = 128;
  private static final int RING = 1024;
  private static final int POST_BYTES = 32;
  private static final int FIRST_SLOT = 2048;
  private static final int SLOT_BYTES = 1920;
  private static final int CLIENT_ASLEEP = 128;
  private static final int COMMAND = 256;

  /** The size of a lane. */
  public static final int BYTES = FIRST_SLOT + SLOTS * SLOT_BYTES;

  /** The size of the longest command that fits. */
  public static final int MOST_COMMAND_BYTES = SLOT_BYTES - COMMAND;

  private static final VarHandle LONG =
      MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

  /**
   * A command in the queue.
   *
   * @param submitted whether the client goes on without waiting, and so may queue others behind it
   */
  public record Post(long id, long serial, int slot, boolean submitted, int length) {}

  private final ByteBuffer memory;

  /** Wraps {@link #BYTES} bytes of a mapped file, aligned to 8. */
  public Lane(ByteBuffer memory) {
    this.memory = memory.order(ByteOrder.LITTLE_ENDIAN);
  }

  /** For the client: publishes the next command, and returns whether the worker must be woken. */
  public boolean post(long place, Post post, byte[] command) {
    int at = ring(place);
    memory.put(start(post.slot) + COMMAND, command);
    memory.putLong(at + 8, post.id).putLong(at + 16, post.serial).putInt(at + 28, post.length);
    memory.putShort(at + 24, (short) post.slot).putShort(at + 26, (short) (post.submitted ? 1 : 0));
    LONG.setVolatile(memory, at, place);
    return (long) LONG.getVolatile(memory, WORKER_ASLEEP) != 0;
  }

  /** For the worker: returns the command at this place in the queue, if it has come. */
  public @Nullable Post posted(long place) {
    int at = ring(place);
    if ((long) LONG.getVolatile(memory, at) != place) {
      return null;
    }
    return new Post(
        memory.getLong(at + 8),
        memory.getLong(at + 16),
        memory.getShort(at + 24) & (SLOTS - 1),
        memory.getShort(at + 26) != 0,
        memory.getInt(at + 28));
  }

  /** For the worker: returns a copy, which the client cannot change, of a command. */
  public byte[] command(Post post) {
    if (post.length < 0 || post.length > MOST_COMMAND_BYTES) {
      throw new IllegalArgumentException(
          "a lane cannot hold a command of " + post.length + " bytes");
    }
    byte[] command = new byte[post.length];
    memory.get(start(post.slot) + COMMAND, command);
    return command;
  }

  /** For the worker: tells that a submitted command has its place among the group's calls. */
  public void setStarted(Post post) {
    LONG.setRelease(memory, STARTED, post.id);
  }

  public boolean isStarted(Post post) {
    return (long) LONG.getAcquire(memory, STARTED) >= post.id;
  }

  /** For the worker: publishes a success, and returns whether the client must be woken. */
  public boolean answer(Post post, @Nullable Receipt receipt) {
    int at = start(post.slot);
    if (receipt == null) {
      memory.putLong(at + 8, -1);
    } else {
      memory.putLong(at + 8, receipt.count()).putInt(at + 16, receipt.source());
      memory.putInt(at + 20, receipt.tag());
    }
    LONG.setVolatile(memory, at, post.id);
    return (long) LONG.getVolatile(memory, at + CLIENT_ASLEEP) == post.id;
  }

  /** For the client: returns whether this command has succeeded. */
  public boolean isAnswered(Post post) {
    return (long) LONG.getVolatile(memory, start(post.slot)) == post.id;
  }

  /** For the client: returns the receipt of a command that has succeeded. */
  public @Nullable Receipt receipt(Post post) {
    int at = start(post.slot);
    long count = memory.getLong(at + 8);
    return count < 0 ? null : new Receipt(memory.getInt(at + 16), memory.getInt(at + 20), count);
  }

  /** For the client: asks for this command's reply on the stream. Look once more afterwards. */
  public void setClientAsleep(Post post) {
    // A future's waiter may come late, when the slot has passed on to a later command.
    int at = start(post.slot) + CLIENT_ASLEEP;
    long last;
    do {
      last = (long) LONG.getVolatile(memory, at);
    } while (last < post.id && !LONG.compareAndSet(memory, at, last, post.id));
  }

  /** For the worker: asks to be woken for the next command. Look once more afterwards. */
  public void setWorkerAsleep(boolean asleep) {
    LONG.setVolatile(memory, WORKER_ASLEEP, asleep ? 1L : 0L);
  }

  private static int ring(long place) {
    return RING + (int) (place & (SLOTS - 1)) * POST_BYTES;
  }

  private static int start(int slot) {
    return FIRST_SLOT + slot * SLOT_BYTES;
  }
}
