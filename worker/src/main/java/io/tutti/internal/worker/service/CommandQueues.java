package io.tutti.internal.worker.service;

import com.google.common.util.concurrent.MoreExecutors;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/**
 * The queues that take one job's commands, each in order. There is one for each CPU: with a thread
 * for each of a thousand ranks, another job would wait behind them all, for a core and the lock.
 */
final class CommandQueues {
  private final List<Executor> queues;
  private final AtomicInteger dealt = new AtomicInteger();

  CommandQueues(Executor threads) {
    queues =
        Stream.generate(() -> MoreExecutors.newSequentialExecutor(threads))
            .limit(Runtime.getRuntime().availableProcessors())
            .toList();
  }

  /** Returns a rank's queue. Other ranks may share it, so no command may wait for one of them. */
  Executor deal() {
    int index = Math.floorMod(dealt.getAndIncrement(), queues.size());
    // Through this object, which a weak cache then keeps while the job has ranks.
    return command -> queues.get(index).execute(command);
  }
}
