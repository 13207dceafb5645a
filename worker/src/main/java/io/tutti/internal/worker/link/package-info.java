/**
 * Links between workers: frames in order, and the bulk transfer of offered ranges. Knows nothing of
 * groups or operations, nor of any one transport. Depends on {@code transport}, {@code frame} and
 * {@code memory}.
 *
 * <p>Everything here runs under the executor's lock.
 */
@NullMarked
package io.tutti.internal.worker.link;

import org.jspecify.annotations.NullMarked;
