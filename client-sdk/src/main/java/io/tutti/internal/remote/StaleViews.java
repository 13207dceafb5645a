package io.tutti.internal.remote;

import java.lang.ref.PhantomReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * One rank's closed tensors whose views may still be in use. The worker would give their memory to
 * other tensors, so it hears of each only once the collector has found its views unreachable.
 */
final class StaleViews {
  /** Views take little heap, so they alone might never bring a collection about. */
  private static final long BYTES_PER_COLLECTION = 256 << 20;

  private record Withheld(List<PhantomReference<ByteBuffer>> mappings, Runnable free) {}

  private final List<Withheld> withheld = new ArrayList<>();
  private long bytesSinceCollection;

  synchronized void withhold(
      List<PhantomReference<ByteBuffer>> mappings, long bytes, Runnable free) {
    withheld.add(new Withheld(mappings, free));
    bytesSinceCollection += bytes;
  }

  /** Frees the tensors whose views have been collected, and returns whether there were any. */
  synchronized boolean sweep() {
    return withheld.removeIf(
        tensor -> {
          boolean unseen = tensor.mappings.stream().allMatch(mapping -> mapping.refersTo(null));
          if (unseen) {
            tensor.free.run();
          }
          return unseen;
        });
  }

  synchronized void collectIfMany() {
    if (bytesSinceCollection >= BYTES_PER_COLLECTION) {
      collect();
    }
  }

  /** As {@link #sweep}, after a collection. */
  synchronized boolean collect() {
    bytesSinceCollection = 0;
    if (!withheld.isEmpty()) {
      System.gc();
    }
    return sweep();
  }
}
