/**
 * The one lock of a worker, and the threads that advance its tasks and links. It knows nothing of
 * what a task does. Depends on {@code link}.
 */
@NullMarked
package io.tutti.internal.worker.executor;

import org.jspecify.annotations.NullMarked;
