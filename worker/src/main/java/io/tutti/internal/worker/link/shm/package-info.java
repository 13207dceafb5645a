/**
 * Frames through shared memory, between workers on one host and from a worker to itself. Depends on
 * {@code transport}, {@code frame} and {@code memory}.
 */
@NullMarked
package io.tutti.internal.worker.link.shm;

import org.jspecify.annotations.NullMarked;
