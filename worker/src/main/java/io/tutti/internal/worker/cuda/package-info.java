/**
 * NVIDIA GPUs: their memory, and copies and folds that involve it. Depends on {@code memory}.
 *
 * <p>The classes that mention JCuda are loaded only where there is a driver.
 */
@NullMarked
package io.tutti.internal.worker.cuda;

import org.jspecify.annotations.NullMarked;
