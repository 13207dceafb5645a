/**
 * One call in progress: a collective, a send, a receive or a copy. Where its data lives is a {@link
 * io.tutti.internal.worker.memory.Memory}, and how that travels is a {@code Route}.
 *
 * <p>Calls are bound without the executor's lock, and run under it. Depends on {@code group},
 * {@code tensor}, {@code executor} and what lies below them.
 */
@NullMarked
package io.tutti.internal.worker.operation;

import org.jspecify.annotations.NullMarked;
