/**
 * Calls to the coordinator, and the rules for timeouts and clean-up that all the client shares.
 * Depends on the spi and the protocol.
 */
@NullMarked
package io.tutti.internal.client.control;

import org.jspecify.annotations.NullMarked;
