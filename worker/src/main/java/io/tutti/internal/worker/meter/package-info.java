/** What the engine counts, for metrics. Guarded by the executor's lock. Depends on {@code link}. */
@NullMarked
package io.tutti.internal.worker.meter;

import org.jspecify.annotations.NullMarked;
