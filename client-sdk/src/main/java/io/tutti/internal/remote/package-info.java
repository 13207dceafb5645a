/**
 * The back end for a worker daemon: one gRPC stream for each rank and, on the worker's own host,
 * shared memory for tensors, calls and the caller's own memory. Depends on the spi, the protocol
 * and the RPC set-up.
 */
@NullMarked
package io.tutti.internal.remote;

import org.jspecify.annotations.NullMarked;
