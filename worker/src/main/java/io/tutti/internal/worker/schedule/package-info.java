/**
 * The algorithms, each a pure function from a problem to one rank's schedule, and the model that
 * chooses among them. Knows no transport, device or memory, and no other package of the worker.
 */
@NullMarked
package io.tutti.internal.worker.schedule;

import org.jspecify.annotations.NullMarked;
