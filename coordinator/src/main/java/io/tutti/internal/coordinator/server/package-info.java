/**
 * The running coordinator. {@code EventLoop} gives the state one thread, to which the gRPC services
 * and the metrics port hand their calls.
 *
 * <p>Depends on {@code state}, {@code persistence} and {@code page}, and on {@code rpc} and {@code
 * metrics}.
 */
@NullMarked
package io.tutti.internal.coordinator.server;

import org.jspecify.annotations.NullMarked;
