/**
 * Merges the traces of ranks into one timeline.
 *
 * <p>Depends on the SDK's {@code trace}.
 */
@NullMarked
package io.tutti.internal.timeline;

import org.jspecify.annotations.NullMarked;
