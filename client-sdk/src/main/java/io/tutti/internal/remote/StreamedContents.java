package io.tutti.internal.remote;

import static io.tutti.internal.wire.Transfers.CHUNK_BYTES;
import static io.tutti.internal.wire.Transfers.WINDOW_CHUNKS;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.protobuf.UnsafeByteOperations;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.remote.RankStream.Request;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.Semaphore;
import java.util.function.LongFunction;
import java.util.function.ObjLongConsumer;

/**
 * A buffer whose bytes travel on its rank's stream, in chunks.
 *
 * @param window a permit for each chunk that may be unanswered, shared by the rank's buffers
 */
record StreamedContents(RankStream stream, Semaphore window, long handle) implements Contents {
  @Override
  public void write(long offset, long bytes, Copier source) {
    pipeline(
        bytes,
        start -> {
          byte[] chunk = new byte[chunkBytes(start, bytes)];
          source.copy(ByteBuffer.wrap(chunk).order(LITTLE_ENDIAN), start);
          return Command.newBuilder()
              .setWrite(
                  Command.Write.newBuilder()
                      .setBuffer(handle)
                      .setOffset(offset + start)
                      .setData(UnsafeByteOperations.unsafeWrap(chunk)));
        },
        (reply, start) -> {});
  }

  @Override
  public void read(long offset, long bytes, Copier target) {
    pipeline(
        bytes,
        start ->
            Command.newBuilder()
                .setRead(
                    Command.Read.newBuilder()
                        .setBuffer(handle)
                        .setOffset(offset + start)
                        .setBytes(chunkBytes(start, bytes))),
        (reply, start) ->
            target.copy(
                reply.getData().asReadOnlyByteBuffer().slice().order(LITTLE_ENDIAN), start));
  }

  @Override
  public void fill(long offset, long count, int width, long pattern) {
    RankStream.await(
        stream.request(
            Command.newBuilder()
                .setFill(
                    Command.Fill.newBuilder()
                        .setBuffer(handle)
                        .setOffset(offset)
                        .setCount(count)
                        .setWidth(width)
                        .setPattern(pattern))));
  }

  /** Sends a command for each chunk, a window ahead of the replies, which it takes in order. */
  private void pipeline(
      long bytes, LongFunction<Command.Builder> commands, ObjLongConsumer<Reply> replies) {
    Queue<Request> sent = new ArrayDeque<>();
    long next = 0;
    try {
      for (long done = 0; done < bytes; done += CHUNK_BYTES) {
        for (; next < bytes && sent.size() < WINDOW_CHUNKS; next += CHUNK_BYTES) {
          sent.add(send(commands.apply(next)));
        }
        replies.accept(RankStream.await(sent.remove()), done);
      }
    } finally {
      // After a failure, no chunk may land once the caller has gone on.
      sent.forEach(request -> request.reply().join());
    }
  }

  private Request send(Command.Builder command) {
    window.acquireUninterruptibly();
    Request request = stream.request(command);
    var unused = request.reply().thenRun(window::release);
    return request;
  }

  private static int chunkBytes(long start, long bytes) {
    return (int) Math.min(bytes - start, CHUNK_BYTES);
  }
}
