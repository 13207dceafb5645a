package io.tutti.internal.worker.kernel;

/** A fold whose types, target and kinds of memory are settled, for a caller that repeats it. */
public interface Fold {
  /** Takes each source's address or offset. Only a source that was not the target may move. */
  void run(long[] sources);
}
