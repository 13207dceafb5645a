package io.tutti.internal.worker.service;

import static java.nio.channels.FileChannel.MapMode.READ_WRITE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import com.google.protobuf.InvalidProtocolBufferException;
import io.tutti.Receipt;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Command;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.wire.Backoff;
import io.tutti.internal.wire.CallCodec;
import io.tutti.internal.wire.Lane;
import io.tutti.internal.wire.Lane.Post;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.channels.FileChannel;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The worker's end of a lane: a thread that polls it while it is busy, and runs its calls itself.
 * It starts submitted ones at once, and drives them while it looks for more.
 *
 * <p>It has a mapping of its own, which stays valid if the rank's memory is freed in mid-call.
 */
final class LaneServer {
  private static final int RECENT_OPERATIONS = 128;

  private record Known(long serial, HostedRank.Operation operation) {}

  private final @Nullable Known[] recent = new Known[RECENT_OPERATIONS];
  private final Buffer buffer;
  private final HostedRank rank;
  private final Outbox outbox;
  private final Lane lane;
  private final Thread thread;
  private final AtomicInteger unfinished = new AtomicInteger();
  private volatile boolean stopped;

  /** The place of the next command in the queue. Written while holding this. */
  private volatile long next = 1;

  private LaneServer(Buffer buffer, HostedRank rank, Outbox outbox, Arena arena)
      throws IOException {
    this.buffer = buffer;
    this.rank = rank;
    this.outbox = outbox;
    Buffer.Location location =
        buffer.location().orElseThrow(() -> new IOException("there is no shared memory"));
    try (FileChannel file = FileChannel.open(location.file(), READ, WRITE)) {
      lane = new Lane(file.map(READ_WRITE, location.offset(), Lane.BYTES, arena).asByteBuffer());
    }
    thread = Thread.ofPlatform().daemon().name("tutti-lane").unstarted(() -> serve(arena));
  }

  /** Starts serving a new buffer, or frees it and throws. */
  @SuppressWarnings("MustBeClosedChecker") // Its thread closes it.
  static LaneServer start(Buffer buffer, HostedRank rank, Outbox outbox) {
    Arena arena = Arena.ofShared();
    try {
      LaneServer server = new LaneServer(buffer, rank, outbox, arena);
      server.thread.start();
      return server;
    } catch (IOException | RuntimeException e) {
      arena.close();
      buffer.close();
      throw new TuttiException("cannot open a lane: " + e, e);
    }
  }

  Buffer buffer() {
    return buffer;
  }

  void wake() {
    LockSupport.unpark(thread);
  }

  /** Ends the thread, once any call that it is running has ended. */
  void stop() {
    stopped = true;
    wake();
  }

  /** Ends a lane that no client has heard of. */
  void discard() {
    stop();
    buffer.close();
  }

  /** Starts all that is queued, so that a command from the stream does not overtake it. */
  synchronized void startAll() {
    // What a client posts meanwhile came after that command, and must not keep other ranks waiting.
    long end = next + Lane.SLOTS;
    for (Post post = peek(); post != null && next < end; post = peek()) {
      start(post);
    }
  }

  private void serve(Arena arena) {
    try (arena) {
      for (long idleSince = System.nanoTime(); !stopped; ) {
        Post post = peek();
        if (post == null && Backoff.pause(System.nanoTime() - idleSince)) {
          continue;
        } else if (post == null) {
          sleep();
        } else if (post.submitted()) {
          rank.drive(this::startSubmitted);
        } else if (take(post)) {
          run(post);
        }
        idleSince = System.nanoTime();
      }
    } catch (RuntimeException | Error e) {
      // Its client would wait for ever for what is queued.
      String reason = "its worker could not serve it: " + e;
      outbox.fail(reason);
      rank.fail(reason);
    }
  }

  private @Nullable Post peek() {
    return stopped ? null : lane.posted(next);
  }

  private void sleep() {
    lane.setWorkerAsleep(true);
    if (peek() == null && !stopped) {
      LockSupport.park(this);
    }
    lane.setWorkerAsleep(false);
  }

  /** Returns whether some are unfinished, and no blocking call wants this thread. */
  private synchronized boolean startSubmitted() {
    Post post = peek();
    for (; post != null && post.submitted(); post = peek()) {
      start(post);
    }
    return post == null && !stopped && unfinished.get() > 0;
  }

  /** Takes the next command, unless the stream's thread has. */
  private synchronized boolean take(Post post) {
    Post first = peek();
    boolean mine = first != null && first.id() == post.id();
    next += mine ? 1 : 0;
    return mine;
  }

  private void run(Post post) {
    try {
      answer(post, operation(post).run());
    } catch (InvalidProtocolBufferException | RuntimeException | Error e) {
      // An Error too: the client has no other way to learn that its call has ended.
      outbox.refuse(post.id(), e);
    }
  }

  private synchronized void start(Post post) {
    next++;
    try {
      CompletableFuture<?> started = operation(post).submit(post.id());
      unfinished.incrementAndGet();
      var _ = started.whenComplete((result, thrown) -> end(post, result, thrown));
    } catch (InvalidProtocolBufferException | RuntimeException | Error e) {
      outbox.refuse(post.id(), e);
    }
    lane.setStarted(post);
  }

  /** Called on whichever thread ends an operation, which may be serving another lane. */
  private void end(Post post, @Nullable Object result, @Nullable Throwable thrown) {
    unfinished.decrementAndGet();
    if (thrown == null) {
      answer(post, result instanceof Receipt receipt ? receipt : null);
    } else {
      outbox.refuse(post.id(), thrown);
    }
  }

  private void answer(Post post, @Nullable Receipt receipt) {
    if (stopped || lane.answer(post, receipt)) {
      outbox.reply(post.id(), CallCodec.result(receipt));
    }
  }

  private HostedRank.Operation operation(Post post) throws InvalidProtocolBufferException {
    int index = (int) post.serial() & (RECENT_OPERATIONS - 1);
    Known known = recent[index];
    if (known != null && known.serial == post.serial()) {
      return known.operation;
    }
    Command.Operation decoded = Command.Operation.parseFrom(lane.command(post));
    HostedRank.Operation operation = rank.operation(decoded);
    // A plan is quickly found again, and may be too large to keep after it is freed.
    recent[index] = decoded.getPlan() == 0 ? new Known(post.serial(), operation) : null;
    return operation;
  }
}
