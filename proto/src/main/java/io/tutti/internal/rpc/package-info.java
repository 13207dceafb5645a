/**
 * The gRPC set-up that clients, workers and the coordinator share: addresses, credentials,
 * channels, servers and failures.
 *
 * <p>Depends on the protocol's messages only. {@link io.tutti.internal.rpc.RpcServer} also needs
 * grpc-services, and {@link io.tutti.internal.rpc.RedisConnector} Jedis, which a client does not
 * carry.
 */
@NullMarked
package io.tutti.internal.rpc;

import org.jspecify.annotations.NullMarked;
