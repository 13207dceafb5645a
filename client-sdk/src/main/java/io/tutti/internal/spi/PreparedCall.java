package io.tutti.internal.spi;

import io.tutti.Receipt;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A call whose set-up is done, to be run any number of times. It holds nothing to free. */
public interface PreparedCall {
  /** Runs it to its end. An interrupt aborts the group, and keeps the thread's flag. */
  @Nullable Receipt run(long timeoutNanos);

  /** Starts it, as {@link GroupBackend#submit} does. */
  CompletableFuture<@Nullable Receipt> submit(long timeoutNanos);

  /** The same, but this thread may first run it for up to that long, which wakes no other. */
  default CompletableFuture<@Nullable Receipt> submitWithHeadStart(
      long timeoutNanos, long headStartNanos) {
    return submit(timeoutNanos);
  }
}
