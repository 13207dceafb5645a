/**
 * What a way of carrying frames must do, and what it is given to set itself up. Depends on {@code
 * frame} and {@code memory}.
 */
@NullMarked
package io.tutti.internal.worker.link.transport;

import org.jspecify.annotations.NullMarked;
