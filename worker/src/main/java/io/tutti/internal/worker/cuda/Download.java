package io.tutti.internal.worker.cuda;

import io.tutti.TuttiException;
import io.tutti.internal.worker.memory.Memory;
import java.util.ArrayDeque;

/** Reads a GPU's memory through pinned chunks, of which the next fills while one is used. */
final class Download implements Memory.Reader {
  private record Chunk(long pinned, long start, long end, long ticket) {}

  private final Gpu gpu;
  private final long source;
  private final long limitBytes;
  private final ArrayDeque<Chunk> chunks = new ArrayDeque<>(PinnedChunks.DEPTH);
  private long requestedBytes;
  private long position;

  Download(Gpu gpu, long source, long bytes) {
    this.gpu = gpu;
    this.source = source;
    limitBytes = bytes;
  }

  @Override
  public long readable() {
    try {
      request();
      Chunk first = chunks.peek();
      return first != null && gpu.context.hasReached(first.ticket) ? first.end - position : 0;
    } catch (TuttiException e) {
      // The reader may be a link, which serves other ranks too. The range's owner checks the GPU.
      gpu.context.fail(String.valueOf(e.getMessage()));
      return 0;
    }
  }

  private void request() {
    while (chunks.size() < PinnedChunks.DEPTH && requestedBytes < limitBytes) {
      long pinned = gpu.pinned.take();
      if (pinned == 0) {
        return;
      }
      long bytes = Math.min(limitBytes - requestedBytes, PinnedChunks.CHUNK_BYTES);
      gpu.context.download(pinned, source + requestedBytes, bytes);
      chunks.add(new Chunk(pinned, requestedBytes, requestedBytes + bytes, gpu.context.ticket()));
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
      giveBack(chunks.remove());
    }
  }

  @Override
  public void close() {
    chunks.forEach(this::giveBack);
    chunks.clear();
  }

  private void giveBack(Chunk chunk) {
    gpu.pinned.give(chunk.pinned, chunk.ticket);
  }
}
