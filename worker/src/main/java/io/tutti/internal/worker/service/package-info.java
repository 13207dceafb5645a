/**
 * The daemon's gRPC service, which trusts nothing that a client sends. It serves any back end: it
 * depends on the spi, the protocol and {@code wire}, and of the worker only on {@code memory}.
 */
@NullMarked
package io.tutti.internal.worker.service;

import org.jspecify.annotations.NullMarked;
