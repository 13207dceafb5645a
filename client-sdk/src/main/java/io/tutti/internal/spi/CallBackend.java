package io.tutti.internal.spi;

import io.tutti.Receipt;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What takes a group's calls. The rules of {@link GroupBackend} apply. */
public interface CallBackend {
  /** Prepares a call. That involves no other rank or process. */
  PreparedCall prepare(Call call);

  /** Runs a blocking call once. */
  default @Nullable Receipt run(Call call, long timeoutNanos) {
    return prepare(call).run(timeoutNanos);
  }

  /** Starts calls, which then progress without the caller. */
  CompletableFuture<@Nullable Receipt> submit(List<Call> calls, long timeoutNanos);

  /** Prepares calls for running repeatedly. */
  PlanBackend plan(List<Call> calls);
}
