/**
 * Dials and accepts other workers, and agrees on a transport with each. It alone knows every
 * transport, and it alone among the link packages has threads.
 */
@NullMarked
package io.tutti.internal.worker.link.connect;

import org.jspecify.annotations.NullMarked;
