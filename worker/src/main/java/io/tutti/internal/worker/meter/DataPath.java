package io.tutti.internal.worker.meter;

/** The ways that a call or its data can take. Each is counted, so that it shows whether it ran. */
public enum DataPath {
  /** A call that ended without a task's bookkeeping. */
  SHORT,
  /** Any other call. */
  GENERAL,
  /** A payload that left with its header. */
  INLINE,
  /** A payload that left on a tray, since its sender was about to overwrite it. */
  TRAY,
  /** An offer that was read where it lay. */
  OFFER,
  /** An offer that was pulled to its place, through a link's ring or socket. */
  RING,
  /** A chunk that the kernel sent from a tensor's own pages. */
  LOAN,
  /** An offer that was pulled a window at a time, for a fold or for memory with no address. */
  WINDOW,
  /** An offer that a GPU read where it lay, in another worker's GPU memory. */
  IPC,
  /** An offer that was pulled for a GPU, through the host's memory. */
  STAGED
}
