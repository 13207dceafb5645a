package io.tutti.internal.worker.cuda;

import io.tutti.TuttiException;
import io.tutti.internal.worker.cuda.WorkQueue.Ticket;
import io.tutti.internal.worker.memory.Memory;
import java.util.ArrayDeque;
import org.slf4j.LoggerFactory;

/** Reads a GPU's memory through pinned chunks, of which the next fills while one is used. */
final class Download implements Memory.Reader {
  private record Chunk(long pinned, long start, long end, Ticket ticket) {}

  private final Gpu gpu;
  private final long source;
  private final long limitBytes;
  private final ArrayDeque<Chunk> chunks = new ArrayDeque<>(Gpu.DEPTH);
  private long requestedBytes;
  private long position;
  private boolean complained;

  Download(Gpu gpu, long source, long bytes) {
    this.gpu = gpu;
    this.source = source;
    limitBytes = bytes;
  }

  /**
   * The reader may be a link, which serves other ranks too, so this throws nothing. The range's
   * owner checks the GPU, and its deadline ends a refusal that lasts.
   */
  @Override
  public long readable() {
    try {
      return fetch();
    } catch (TuttiException e) {
      if (!complained && !gpu.context.hasFailed()) {
        complained = true;
        LoggerFactory.getLogger(Download.class).warn("{}; trying again", e.getMessage());
      }
      return 0;
    }
  }

  /** As {@link #readable}, but throws what the driver says. */
  long fetch() {
    request();
    Chunk first = chunks.peek();
    try {
      return first != null && first.ticket.isReached() ? first.end - position : 0;
    } catch (TuttiException e) {
      close();
      requestedBytes = position;
      throw e;
    }
  }

  private void request() {
    while (chunks.size() < Gpu.DEPTH && requestedBytes < limitBytes && gpu.isSettled()) {
      long pinned = gpu.chunks.take();
      if (pinned == 0) {
        return;
      }
      long bytes = Math.min(limitBytes - requestedBytes, Gpu.CHUNK_BYTES);
      long start = source + requestedBytes;
      Ticket ticket = gpu.downloads.add(stream -> stream.download(pinned, start, bytes));
      chunks.add(new Chunk(pinned, requestedBytes, requestedBytes + bytes, ticket));
      requestedBytes += bytes;
    }
  }

  @Override
  public long address() {
    Chunk first = chunks.element();
    return first.pinned + position - first.start;
  }

  @Override
  public void consume(long bytes) {
    position += bytes;
    if (position == chunks.element().end) {
      gpu.chunks.give(chunks.remove().pinned);
    }
  }

  @Override
  public void close() {
    chunks.forEach(chunk -> gpu.chunks.giveAfter(chunk.ticket, chunk.pinned));
    chunks.clear();
  }
}
