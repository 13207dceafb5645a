package io.tutti.internal.coordinator.state;

import io.tutti.internal.proto.WorkerNotice;

/** The coordinator's end of one Attend call. Once it has ended, both methods do nothing. */
public interface WorkerStream {
  void send(WorkerNotice notice);

  void close(RuntimeException cause);
}
