/**
 * Ranks and their groups: the worker's side of {@code spi}. It puts calls in order, watches them,
 * and fails them with their group.
 *
 * <p>{@link io.tutti.internal.worker.engine.Engine}, {@code Rank} and {@code GroupHandle} take the
 * executor's lock, and the other classes assume it. Depends on {@code operation} and all below it.
 */
@NullMarked
package io.tutti.internal.worker.engine;

import org.jspecify.annotations.NullMarked;
