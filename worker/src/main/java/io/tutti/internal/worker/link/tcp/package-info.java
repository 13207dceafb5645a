/**
 * Frames over a socket, plain or encrypted. Depends on {@code transport}, {@code frame} and {@code
 * memory}.
 */
@NullMarked
package io.tutti.internal.worker.link.tcp;

import org.jspecify.annotations.NullMarked;
