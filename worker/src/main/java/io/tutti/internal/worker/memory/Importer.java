package io.tutti.internal.worker.memory;

import java.util.concurrent.CompletableFuture;

/** A device that can open other workers' {@link Export}s. Neither method waits. */
public interface Importer {
  /** Fails with the cause, if the device cannot reach that memory. */
  CompletableFuture<Block> open(byte[] handle, long bytes);

  /** Closes a block once the work queued so far is over, and never fails. */
  CompletableFuture<?> close(Block block);
}
