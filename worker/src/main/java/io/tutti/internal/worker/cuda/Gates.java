package io.tutti.internal.worker.cuda;

import io.tutti.TuttiException;
import io.tutti.internal.worker.memory.Raw;
import java.lang.invoke.VarHandle;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import jcuda.driver.CUstreamWaitValue_flags;

/**
 * Holds the application's streams back until calls end. Thread-safe.
 *
 * <p>An event cannot do that, since it stands for work that is queued already, and a call's work is
 * known only when its peers have come. So the stream waits for a word of pinned memory. The host
 * writes that with no help from the driver or a peer, also when the call fails.
 */
final class Gates {
  private static final int PAGE_BYTES = 4096;

  /** Each use of a word waits for a greater value, so a stream that comes late finds it open. */
  record Gate(long word, int value) {}

  private final Context context;
  private final Queue<Gate> spare = new ConcurrentLinkedQueue<>();

  Gates(Context context) {
    this.context = context;
  }

  /** Queues a wait on a stream of the context. */
  Gate close(long stream) {
    Gate kept = spare.poll();
    Gate gate = kept != null ? kept : addPage();
    int atLeast = CUstreamWaitValue_flags.CU_STREAM_WAIT_VALUE_GEQ;
    try {
      context.call(
          "cuStreamWaitValue32",
          () -> Driver.call("cuStreamWaitValue32_v2", stream, gate.word, gate.value, atLeast));
      return gate;
    } catch (RuntimeException e) {
      spare.add(gate);
      throw e;
    }
  }

  void open(Gate gate) {
    if (!context.isClosed()) {
      VarHandle.releaseFence();
      Raw.putInt(gate.word, gate.value);
      spare.add(new Gate(gate.word, gate.value + 1));
    }
  }

  /** It lasts as long as the context, since a stream may reach a gate after the worker stops. */
  private Gate addPage() {
    long page = context.allocatePinned(PAGE_BYTES);
    if (page == 0) {
      throw new TuttiException("out of memory: the host cannot lock a page for " + context.name);
    }
    Raw.ALL.asSlice(page, PAGE_BYTES).fill((byte) 0);
    for (int offset = Integer.BYTES; offset < PAGE_BYTES; offset += Integer.BYTES) {
      spare.add(new Gate(page + offset, 1));
    }
    return new Gate(page, 1);
  }
}
