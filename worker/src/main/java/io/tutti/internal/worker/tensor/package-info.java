/**
 * A rank's memory: its buffers and scratch, and which unfinished calls use them. Depends on {@code
 * executor}, {@code memory}, {@code kernel} and {@code cuda}.
 */
@NullMarked
package io.tutti.internal.worker.tensor;

import org.jspecify.annotations.NullMarked;
