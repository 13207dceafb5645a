package io.tutti.internal.worker.executor;

import io.tutti.internal.worker.executor.Task.JobTurns;

final class IdleTask extends Task {
  IdleTask(JobTurns job) {
    super(job);
  }

  @Override
  protected void advance() {}

  @Override
  protected long tick(long nowNanos) {
    return nowNanos;
  }
}
