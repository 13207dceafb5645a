package io.tutti.internal.worker.service;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import com.google.protobuf.InvalidProtocolBufferException;
import io.tutti.Receipt;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Command;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.wire.CallCodec;
import io.tutti.internal.wire.Lane;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.channels.FileChannel;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The worker's end of a lane: a thread that polls it while it is busy, and runs its calls itself.
 *
 * <p>The thread has a mapping of its own, which it can end without stopping other threads, and
 * which stays valid if the rank's memory is freed in the middle of a call.
 */
final class LaneServer {
  /** Long enough for a client that slept, or lost its core, to come back with its next call. */
  private static final long POLL_NANOS = 5_000_000;

  private static final int RECENT_OPERATIONS = 128;

  private record Known(long serial, Supplier<@Nullable Receipt> operation) {}

  private final @Nullable Known[] recent = new Known[RECENT_OPERATIONS];
  private final Buffer buffer;
  private final HostedRank rank;
  private final Outbox outbox;
  private final CompletableFuture<Void> mapped = new CompletableFuture<>();
  private final Thread thread =
      Thread.ofPlatform().daemon().name("tutti-lane").unstarted(this::mapAndServe);
  private volatile boolean stopped;

  private LaneServer(Buffer buffer, HostedRank rank, Outbox outbox) {
    this.buffer = buffer;
    this.rank = rank;
    this.outbox = outbox;
  }

  /** Starts serving a new buffer, or frees it and throws. */
  static LaneServer start(Buffer buffer, HostedRank rank, Outbox outbox) {
    LaneServer server = new LaneServer(buffer, rank, outbox);
    server.thread.start();
    try {
      server.mapped.join();
    } catch (CompletionException e) {
      buffer.close();
      throw new TuttiException("cannot open a lane: " + e.getCause(), e);
    }
    return server;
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

  private void mapAndServe() {
    try (Arena arena = Arena.ofConfined()) {
      Lane lane = map(arena);
      mapped.complete(null);
      serve(lane);
    } catch (IOException | RuntimeException e) {
      mapped.completeExceptionally(e);
    }
  }

  private Lane map(Arena arena) throws IOException {
    Buffer.Location location =
        buffer.location().orElseThrow(() -> new IOException("there is no shared memory"));
    try (FileChannel file = FileChannel.open(location.file(), READ, WRITE)) {
      return new Lane(
          file.map(FileChannel.MapMode.READ_WRITE, location.offset(), Lane.BYTES, arena)
              .asByteBuffer());
    }
  }

  private void serve(Lane lane) {
    long sleepAt = System.nanoTime() + POLL_NANOS;
    while (!stopped) {
      long id = lane.posted();
      if (id != 0 && lane.take(id)) {
        execute(lane, id);
        sleepAt = System.nanoTime() + POLL_NANOS;
      } else if (System.nanoTime() - sleepAt >= 0) {
        sleep(lane);
        sleepAt = System.nanoTime() + POLL_NANOS;
      } else {
        // Never a plain spin: the client may be waiting for this very core.
        Thread.yield();
      }
    }
  }

  private void sleep(Lane lane) {
    lane.setWorkerAsleep(true);
    // Any wake-up counts: a submitter that found the lane asleep has gone by the stream.
    if (lane.posted() == 0 && !stopped) {
      LockSupport.park(this);
    }
    lane.setWorkerAsleep(false);
  }

  private void execute(Lane lane, long id) {
    try {
      Receipt receipt = operation(lane, id).get();
      if (lane.answer(id, receipt)) {
        outbox.reply(id, CallCodec.result(receipt));
      }
    } catch (InvalidProtocolBufferException | RuntimeException | Error e) {
      // An Error too: the client has no other way to learn that its call has ended.
      outbox.refuse(id, e);
    }
  }

  private Supplier<@Nullable Receipt> operation(Lane lane, long id)
      throws InvalidProtocolBufferException {
    long serial = lane.serial();
    int index = (int) serial & (RECENT_OPERATIONS - 1);
    Known known = recent[index];
    if (known != null && known.serial == serial) {
      return known.operation;
    }
    Command.Operation decoded = Command.Operation.parseFrom(lane.command());
    if (decoded.getSubmitted()) {
      Supplier<@Nullable Receipt> end = rank.submit(decoded);
      lane.setStarted(id);
      return end;
    }
    Supplier<@Nullable Receipt> operation = rank.ready(decoded);
    // A plan is quickly found again, and may be too large to keep after it is freed.
    recent[index] = decoded.getPlan() == 0 ? new Known(serial, operation) : null;
    return operation;
  }
}
