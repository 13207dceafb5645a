package io.tutti.internal.worker.service;

import com.google.common.util.concurrent.MoreExecutors;
import com.google.protobuf.UnsafeByteOperations;
import io.tutti.Device;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.wire.Transfers;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** A rank's buffers, and the commands on them. Commands arrive on one thread at a time. */
final class HostedBuffers {
  private static final int MOST_BUFFERS = 1 << 20;

  /** Copying this much in main memory takes less time than handing it to another thread. */
  private static final int MOST_INLINE_BYTES = 16 << 10;

  private final RankBackend backend;
  private final Chores chores;
  private final Chores transfers;
  private final Handles<Buffer> buffers = new Handles<>("tensor", MOST_BUFFERS, Buffer::close);

  /** Completes when the buffers freed so far are gone, so that their memory can be had again. */
  private CompletableFuture<?> freed = CompletableFuture.completedFuture(null);

  HostedBuffers(RankBackend backend, Chores chores) {
    this.backend = backend;
    this.chores = chores;
    this.transfers =
        new Chores(
            chores.outbox(),
            MoreExecutors.newSequentialExecutor(chores.executor()),
            new Quota(Transfers.WINDOW_CHUNKS, "reads and writes in flight", "wait for replies"));
  }

  Buffer get(long handle) {
    return buffers.get(handle);
  }

  void allocate(long id, Command.Allocate request) {
    long bytes = request.getBytes();
    if (bytes < 0) {
      throw new IllegalArgumentException("a tensor cannot have " + bytes + " bytes");
    }
    Device device =
        !request.hasDevice() || request.getDevice() == -1
            ? Device.cpu()
            : Device.cuda(request.getDevice());
    chores.start(
        id,
        () ->
            freed.thenApplyAsync(
                _ -> locate(buffers.add(id, () -> backend.allocate(device, bytes))),
                chores.executor()));
  }

  /** Returns a reply that says where a buffer can be mapped, if it can. */
  static Reply.Builder locate(Buffer buffer) {
    Path folder = Hosts.sharedMemoryFolder();
    Reply.Builder reply = Reply.newBuilder();
    buffer
        .location()
        .filter(location -> location.file().startsWith(folder))
        .ifPresent(
            location ->
                reply.setLocation(
                    Reply.Location.newBuilder()
                        .setFile(folder.relativize(location.file()).toString())
                        .setOffset(location.offset())));
    return reply;
  }

  void free(long handle) {
    Buffer buffer = buffers.remove(handle);
    if (buffer != null) {
      release(buffer::close);
    }
  }

  /** Closes something that holds memory, before any later allocation. */
  void release(Runnable close) {
    freed =
        freed
            .thenRunAsync(close, chores.executor())
            .exceptionally(
                thrown -> {
                  chores.outbox().warn("could not free memory", thrown);
                  return null;
                });
  }

  void write(long id, Command.Write request) {
    Buffer buffer = buffers.get(request.getBuffer());
    checkChunk(buffer, request.getOffset(), request.getData().size());
    transfer(
        id,
        buffer,
        request.getData().size(),
        () -> {
          buffer.write(request.getOffset(), request.getData().asReadOnlyByteBuffer());
          return Reply.newBuilder();
        });
  }

  void read(long id, Command.Read request) {
    Buffer buffer = buffers.get(request.getBuffer());
    checkChunk(buffer, request.getOffset(), request.getBytes());
    transfer(
        id,
        buffer,
        request.getBytes(),
        () -> {
          byte[] data = new byte[request.getBytes()];
          buffer.read(request.getOffset(), ByteBuffer.wrap(data));
          return Reply.newBuilder().setData(UnsafeByteOperations.unsafeWrap(data));
        });
  }

  void fill(long id, Command.Fill request) {
    Buffer buffer = buffers.get(request.getBuffer());
    long offset = request.getOffset();
    Transfers.checkRange(offset, request.getCount(), request.getWidth(), buffer.bytes());
    chores.run(
        id,
        () -> {
          buffer.fill(offset, request.getCount(), request.getWidth(), request.getPattern());
          return Reply.newBuilder();
        });
  }

  private void transfer(long id, Buffer buffer, int bytes, Supplier<Reply.Builder> copy) {
    if (bytes <= MOST_INLINE_BYTES && !buffer.device().isCuda()) {
      transfers.outbox().reply(id, copy.get());
    } else {
      transfers.run(id, copy);
    }
  }

  private static void checkChunk(Buffer buffer, long offset, int bytes) {
    if (bytes > Transfers.CHUNK_BYTES) {
      throw new IllegalArgumentException(
          "a chunk has at most " + Transfers.CHUNK_BYTES + " bytes, not " + bytes);
    }
    Transfers.checkRange(offset, bytes, Byte.BYTES, buffer.bytes());
  }
}
