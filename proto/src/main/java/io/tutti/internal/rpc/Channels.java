package io.tutti.internal.rpc;

import io.grpc.ManagedChannel;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import java.util.concurrent.TimeUnit;

/** Opens and closes gRPC channels to Tutti's services. */
public final class Channels {
  static final long KEEPALIVE_SECONDS = 30;

  // Liveness is judged elsewhere, and a pause within its limit must not break a connection.
  static final long KEEPALIVE_TIMEOUT_SECONDS = 600;

  // A failure's trailer may list every rank of a large job.
  private static final int MAX_METADATA_BYTES = 1 << 20;

  private Channels() {}

  /**
   * Returns a channel that connects on first use, and never through a proxy. After a failed attempt
   * it waits a second or more, unless {@link ManagedChannel#resetConnectBackoff} is called. Each of
   * its connections begins with an {@link Introduction}.
   */
  public static ManagedChannel open(HostPort target, Security security) {
    Dialer dialer = new Dialer(target, security);
    return NettyChannelBuilder.forAddress(target.host(), target.port(), dialer.credentials())
        .intercept(dialer)
        .proxyDetector(address -> null)
        .disableServiceConfigLookUp()
        .disableRetry()
        .keepAliveTime(KEEPALIVE_SECONDS, TimeUnit.SECONDS)
        .keepAliveTimeout(KEEPALIVE_TIMEOUT_SECONDS, TimeUnit.SECONDS)
        .maxInboundMessageSize(Protocol.MAX_MESSAGE_BYTES)
        .maxInboundMetadataSize(MAX_METADATA_BYTES)
        .build();
  }

  /** Cancels the channel's calls, and waits briefly for its connection to close. */
  public static void close(ManagedChannel channel) {
    try {
      channel.shutdownNow().awaitTermination(2, TimeUnit.SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
