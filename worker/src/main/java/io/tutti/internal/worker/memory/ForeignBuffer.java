package io.tutti.internal.worker.memory;

import io.tutti.internal.spi.Buffer;

/** A buffer that the worker does not own. Calls know it by its identity, and address it from 0. */
public interface ForeignBuffer extends Buffer {
  Memory memory();
}
