/**
 * The lives of ranks and groups, and their calls. Reaches workers through the spi only, and the
 * coordinator through {@code control}.
 */
@NullMarked
package io.tutti.internal.client.session;

import org.jspecify.annotations.NullMarked;
