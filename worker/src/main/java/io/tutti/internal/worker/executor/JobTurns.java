package io.tutti.internal.worker.executor;

import java.util.ArrayDeque;

/** One job's part of the {@link TaskQueue}, which all its tasks share. */
public final class JobTurns {
  final ArrayDeque<Task> tasks = new ArrayDeque<>();

  JobTurns() {}
}
