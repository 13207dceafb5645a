package io.tutti.internal.remote;

import io.tutti.internal.proto.Command;
import java.util.concurrent.atomic.AtomicLong;

/** An operation, encoded once for all the times that it runs. */
final class EncodedOperation {
  private static final AtomicLong LAST_SERIAL = new AtomicLong();

  /** By this a lane's worker knows an operation that it has decoded before. */
  final long serial = LAST_SERIAL.incrementAndGet();

  final Command.Operation operation;
  final byte[] bytes;

  /** Whether the worker will ask for the caller's memory. */
  final boolean lends;

  EncodedOperation(Command.Operation operation, boolean lends) {
    this.operation = operation;
    this.lends = lends;
    bytes = operation.toByteArray();
  }

  boolean isFor(long times, long timeoutNanos) {
    return operation.getTimes() == times && operation.getTimeoutNanos() == timeoutNanos;
  }

  Command.Builder command() {
    return Command.newBuilder().setOperation(operation);
  }
}
