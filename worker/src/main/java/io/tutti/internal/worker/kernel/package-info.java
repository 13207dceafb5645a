/**
 * The arithmetic of reductions, on native memory and on arrays. Depends on {@code memory} and no
 * other package of the worker.
 */
@NullMarked
package io.tutti.internal.worker.kernel;

import org.jspecify.annotations.NullMarked;
