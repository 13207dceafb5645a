/**
 * What workers say to each other: the frame, its layout and its types. Depends on {@code memory}.
 */
@NullMarked
package io.tutti.internal.worker.link.frame;

import org.jspecify.annotations.NullMarked;
