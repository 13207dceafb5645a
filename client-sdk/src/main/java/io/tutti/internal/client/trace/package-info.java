/**
 * Records a rank's calls in a file, for {@code tutti trace} to merge.
 *
 * <p>Depends on {@code control} and {@code spi}.
 */
@NullMarked
package io.tutti.internal.client.trace;

import org.jspecify.annotations.NullMarked;
