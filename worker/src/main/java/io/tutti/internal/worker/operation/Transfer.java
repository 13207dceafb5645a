package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.group.Message;
import io.tutti.internal.worker.kernel.Reducer;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.CacheLines;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Mover;
import io.tutti.internal.worker.memory.Raw;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Fills a range, chunk by chunk as its sources allow, with a copy or conversion of one source or a
 * fold of several. A source is local memory or a message, which the transfer then owns. Reusable.
 *
 * <p>The host does the work, unless the range or else a source has a {@link Mover}. Whatever the
 * one that works cannot reach is read, written or pulled through the host's native memory.
 */
final class Transfer {
  /** For all sources of a round that must be pulled. Each gets a share, within the next limits. */
  private static final long WINDOWS_BYTES = 16 << 20;

  private static final long LARGEST_WINDOW_BYTES = 4 << 20;
  private static final long SMALLEST_WINDOW_BYTES = 16 << 10;

  /** Less is not worth one of a mover's windows, which are few. */
  private static final long PINNED_FROM_BYTES = 64 << 10;

  /** A copy this long bypasses the cache, which is far quicker for what would not fit there. */
  private static final long STREAMED_CHUNK_BYTES = 4 << 20;

  /** A result is copied to a tray while both are still in the first-level cache. */
  private static final long ANSWER_BLOCK_BYTES = 8 << 10;

  /** A fold of more sources than this takes shorter chunks, down to the next. */
  private static final int FEW_SOURCES = 4;

  private static final long SHORTEST_CHUNK_BYTES = 256;

  /** A fold that may not be compiled yet costs this many times more, and takes shorter chunks. */
  private static final int COLD_COST = 32;

  private final Reducer reducer;
  private final Executor executor;
  private final Runnable onData = this::takeArriving;

  // For each source.
  private @Nullable Message[] messages = new Message[2];
  private Memory.@Nullable Reader[] readers = new Memory.Reader[2];
  private @Nullable Memory[] memories = new Memory[2];
  private @Nullable MemorySegment[] bases = new MemorySegment[2];
  private long[] addresses = new long[2];
  private long[] cursors = new long[2];
  private int expected;
  private int takes;
  private int added;

  /** Messages of which it is not known yet whether the mover can read them in place. */
  private final IntStack unprepared = new IntStack();

  private Block target = Block.NATIVE;
  private long targetAddress;
  private Memory.@Nullable Writer writer;

  /** Null if the host does the work. */
  private @Nullable Mover mover;

  /** Whether the host must do it, since it has been promised something that no mover reaches. */
  private boolean hostOnly;

  /** Whether the host reaches every operand directly. */
  private boolean direct;

  // In elements.
  private long count;
  private long position;

  private DType type = DType.UINT8;
  private DType sourceType = DType.UINT8;
  private @Nullable ReduceOp reduction;

  /** Not 0 in a conversion only. */
  private int divisor;

  private boolean offered;
  private boolean answers;

  Transfer(Reducer reducer, Executor executor) {
    this.reducer = reducer;
    this.executor = executor;
  }

  /** Starts over. It is a copy if there is no reduction. */
  void begin(
      Block block, long offset, long bytes, int sources, DType type, @Nullable ReduceOp reduction) {
    if (sources > messages.length) {
      messages = new Message[sources];
      readers = new Memory.Reader[sources];
      memories = new Memory[sources];
      bases = new MemorySegment[sources];
      addresses = new long[sources];
      cursors = new long[sources];
    }
    takes = 1;
    this.type = type;
    this.reduction = reduction;
    sourceType = type;
    divisor = 0;
    count = elements(bytes, type);
    position = 0;
    expected = sources;
    added = 0;
    offered = false;
    answers = false;
    target = block;
    targetAddress = block.address() + offset;
    Memory memory = block.memory();
    mover = memory == null ? null : memory.newMover();
    hostOnly = memory != null && mover == null;
    direct = block.isDirect();
  }

  /** Makes it a conversion of its one source, before that is added. */
  void convertFrom(DType from, int by) {
    sourceType = from;
    divisor = by;
  }

  /**
   * Says how the range stands with peers' caches.
   *
   * @param wasOffered whether a peer has just been offered it, and may still have it cached
   * @param goesBack whether the result goes next to its sources' senders, whose trays it may fill
   * @param takesInRound how many transfers may run at once, and so share the windows' memory
   */
  void hint(boolean wasOffered, boolean goesBack, int takesInRound) {
    takes = takesInRound;
    offered = wasOffered && target.isShared();
    answers = goesBack;
  }

  private static long elements(long bytes, DType type) {
    return bytes >> Integer.numberOfTrailingZeros(type.bytes());
  }

  /** Returns how many sources have been added. */
  int added() {
    return added;
  }

  void add(Block block, long offset) {
    int source = added++;
    addresses[source] = block.address() + offset;
    if (isCopy()
        && addresses[source] == targetAddress
        && Objects.equals(block.memory(), target.memory())) {
      position = count;
    } else if (!useInPlace(source, block)) {
      long bytes = count * sourceType.bytes();
      readers[source] = requireNonNull(block.memory()).read(addresses[source], bytes);
      direct = false;
    }
  }

  /** Adds a source that the host reads piece by piece, and then closes. */
  void add(Memory.Reader reader) {
    readers[added++] = reader;
    direct = false;
  }

  void add(Message message) {
    int source = added++;
    messages[source] = message;
    if (!attach(source)) {
      unprepared.push(source);
    }
  }

  /** Settles how a message is read, unless that must wait for the mover's device. */
  private boolean attach(int source) {
    Message message = requireNonNull(messages[source]);
    if (mover != null && !message.prepareFor(mover.device())) {
      return false;
    }
    Block block = message.block();
    if (block == null || !useInPlace(source, block)) {
      pull(message);
    }
    return true;
  }

  private void pull(Message message) {
    long pinned = mover == null || message.bytes < PINNED_FROM_BYTES ? 0 : mover.takeWindow();
    if (pinned != 0) {
      message.pullThrough(pinned, Mover.WINDOW_BYTES);
    } else if (isCopy() && target.memory() == null) {
      message.pullInto(targetAddress);
    } else {
      long share = Long.highestOneBit(WINDOWS_BYTES / expected / takes);
      long window = Math.clamp(share, SMALLEST_WINDOW_BYTES, LARGEST_WINDOW_BYTES);
      message.pullThroughWindow(window, onData);
    }
  }

  /** Returns whether whoever does the work can reach a source, and settles who that is. */
  private boolean useInPlace(int source, Block block) {
    Memory memory = block.memory();
    if (memory == null) {
      return true;
    } else if (mover == null && block.base() != null) {
      hostOnly = true;
      bases[source] = block.base();
      return true;
    } else if (mover == null && !hostOnly) {
      mover = memory.newMover();
    }
    boolean reached = mover != null && mover.reaches(memory);
    memories[source] = reached ? memory : null;
    direct &= mover == null;
    return reached;
  }

  private boolean isCopy() {
    return reduction == null && divisor == 0;
  }

  /** Uses pulled data while it still lies in its link, which saves a copy. */
  private void takeArriving() {
    if (direct && added == expected) {
      moveChunk();
    }
  }

  /** Moves a chunk, and returns whether all is done. All sources must have been added. */
  boolean advance() {
    while (!unprepared.isEmpty() && attach(unprepared.get(unprepared.size() - 1))) {
      unprepared.pop();
    }
    if (!unprepared.isEmpty()) {
      return false;
    } else if (position < count) {
      moveChunk();
    }
    if (mover != null && isBusy(mover)) {
      return false;
    } else if (position < count || (writer != null && !writer.isIdle())) {
      return false;
    }
    for (int source = 0; source < added; source++) {
      Message message = messages[source];
      if (message != null && !message.isIntact()) {
        return false;
      }
    }
    for (int source = 0; source < added; source++) {
      Message message = messages[source];
      if (message != null) {
        messages[source] = null;
        if (answers && mover == null) {
          message.keepAnswer();
        }
        message.finish();
      }
    }
    executor.spend(added * Executor.MESSAGE_COST_BYTES);
    letGo();
    return true;
  }

  private boolean isBusy(Mover working) {
    boolean busy = !working.isIdle();
    for (int source = 0; source < added; source++) {
      Message message = messages[source];
      if (message != null) {
        message.consumed(position * sourceType.bytes() - working.unreadBytes());
      }
    }
    if (busy) {
      // Nothing announces the end of its work, so this keeps the executor polling.
      executor.step(0);
    }
    return busy;
  }

  private void moveChunk() {
    long ready = count - position;
    for (int source = 0; source < added; source++) {
      ready = Math.min(ready, elements(findSource(source), sourceType));
    }
    long to = targetAddress + position * type.bytes();
    if (hostOnly && !target.isDirect()) {
      writer =
          writer != null ? writer : requireNonNull(target.memory()).write(to, count * type.bytes());
      ready = Math.min(ready, elements(writer.writable(), type));
      to = ready == 0 ? 0 : writer.address();
    }
    if (ready == 0) {
      return;
    }
    // Data that was pulled straight to its place costs nothing.
    boolean landed =
        isCopy()
            && cursors[0] == to
            && target.memory() == null
            && bases[0] == null
            && mover == null;
    int cost =
        mover == null && reduction != null && reducer.isCold(type, reduction) ? COLD_COST : 1;
    long moved =
        landed ? ready : mover == null ? moveOnHost(to, ready, cost) : queue(mover, to, ready);
    position += moved;
    executor.step(landed ? 0 : moved * type.bytes() * added * cost);
    if (writer != null) {
      writer.commit(moved * type.bytes());
    }
    for (int source = 0; source < added; source++) {
      Message message = messages[source];
      Memory.Reader reader = readers[source];
      if (message != null && mover == null) {
        message.consumed(position * sourceType.bytes());
      } else if (reader != null) {
        reader.consume(moved * sourceType.bytes());
      }
    }
  }

  /** Sets a source's cursor, and returns how many bytes can be read there now. */
  private long findSource(int source) {
    long done = position * sourceType.bytes();
    Message message = messages[source];
    Memory.Reader reader = readers[source];
    if (message != null) {
      long readable = message.readable(done);
      cursors[source] = message.address(done);
      return readable;
    } else if (reader != null) {
      long readable = reader.readable();
      cursors[source] = readable == 0 ? 0 : reader.address();
      return readable;
    }
    cursors[source] = addresses[source] + done;
    return Long.MAX_VALUE;
  }

  /** Returns how many of the ready elements it has moved. */
  private long moveOnHost(long to, long ready, int cost) {
    MemorySegment base = target.base();
    boolean streams = isCopy() && count * type.bytes() >= 2 * STREAMED_CHUNK_BYTES;
    long share =
        Long.highestOneBit(FEW_SOURCES * Executor.BUDGET_BYTES / Math.max(FEW_SOURCES, added));
    long most = streams ? STREAMED_CHUNK_BYTES : Math.max(share / cost, SHORTEST_CHUNK_BYTES);
    long length = Math.min(ready, elements(most, type));
    if (reduction != null && answers && mover == null) {
      foldAndAnswer(reduction, base, to, length);
    } else if (reduction != null) {
      reducer.fold(type, reduction, base, to, bases, cursors, added, length);
    } else if (divisor != 0) {
      reducer.convert(sourceType, type, base, to, bases[0], cursors[0], length, divisor);
    } else {
      if (!streams && isInPeersCache()) {
        CacheLines.claim(to, length * type.bytes());
      }
      Raw.copy(bases[0], cursors[0], base, to, length * type.bytes());
    }
    return length;
  }

  private void foldAndAnswer(ReduceOp op, @Nullable MemorySegment base, long to, long length) {
    long bytes = length * type.bytes();
    for (long done = 0; done < bytes; done += ANSWER_BLOCK_BYTES) {
      long block = Math.min(ANSWER_BLOCK_BYTES, bytes - done);
      reducer.fold(type, op, base, to + done, bases, cursors, added, elements(block, type));
      for (int source = 0; source < added; source++) {
        Message message = messages[source];
        if (message != null && message.isOnTray()) {
          Raw.copy(base, to + done, null, cursors[source], block);
        }
        cursors[source] += block;
      }
    }
  }

  /** Returns how many of the ready elements it has queued, which may be none. */
  private long queue(Mover queue, long to, long ready) {
    Memory memory = target.memory();
    if (reduction != null) {
      return queue.fold(type, reduction, memory, to, memories, cursors, added, ready);
    } else if (divisor != 0) {
      return queue.convert(sourceType, type, memory, to, memories[0], cursors[0], ready, divisor);
    }
    return elements(queue.copy(memory, to, memories[0], cursors[0], ready * type.bytes()), type);
  }

  /** A peer that offers its piece in place has read this rank's, of a like size, in place too. */
  private boolean isInPeersCache() {
    Message message = messages[0];
    return offered && message != null && message.isOffer();
  }

  void cancel() {
    while (!unprepared.isEmpty()) {
      unprepared.pop();
    }
    for (int source = 0; source < added; source++) {
      Message message = messages[source];
      if (message != null) {
        messages[source] = null;
        message.discard();
      }
    }
    letGo();
  }

  /** Closes what it opened, and keeps no reference to the caller's memory. */
  private void letGo() {
    for (int source = 0; source < added; source++) {
      Memory.Reader reader = readers[source];
      if (reader != null) {
        reader.close();
        readers[source] = null;
      }
      bases[source] = null;
      memories[source] = null;
    }
    if (writer != null) {
      writer.close();
      writer = null;
    }
    if (mover != null) {
      mover.close();
      mover = null;
    }
    target = Block.NATIVE;
  }
}
