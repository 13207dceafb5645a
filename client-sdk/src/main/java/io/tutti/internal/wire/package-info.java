/**
 * What a client and its worker daemon must agree on, written once for both: the encoding of calls,
 * the layouts of lanes and windows, the size of transfers and the rule for liveness. Depends on the
 * spi and the protocol.
 */
@NullMarked
package io.tutti.internal.wire;

import org.jspecify.annotations.NullMarked;
