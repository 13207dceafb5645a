package io.tutti.internal.rpc;

import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.shaded.io.netty.channel.ChannelOption;
import io.grpc.netty.shaded.io.netty.channel.epoll.Epoll;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollChannelOption;
import java.util.concurrent.TimeUnit;

/** Opens and closes gRPC channels to Tutti's services. */
public final class Channels {
  static final long KEEPALIVE_SECONDS = 30;

  // Liveness is judged elsewhere, and a pause within its limit must not break a connection.
  static final long KEEPALIVE_TIMEOUT_SECONDS = 600;

  // A failure's trailer may list every rank of a large job.
  private static final int MAX_METADATA_BYTES = 1 << 20;

  /** Without it, a dial to a host that has come back could sleep on for half a minute. */
  private static final int DIAL_MILLIS = 3000;

  private static final int UNACKNOWLEDGED_MILLIS = 4000;
  private static final int PROBE_SECONDS = 1;

  private Channels() {}

  /**
   * Returns a channel that connects on first use, and never through a proxy. After a failed attempt
   * it waits a second or more, unless {@link ManagedChannel#resetConnectBackoff} is called. Each of
   * its connections begins with an {@link Introduction}.
   */
  public static ManagedChannel open(HostPort target, Security security) {
    return builder(target, security).build();
  }

  /** As {@link #open}, for a caller that dials again whenever a dial fails. */
  public static ManagedChannel openRedialing(HostPort target, Security security) {
    return builder(target, security)
        .withOption(ChannelOption.CONNECT_TIMEOUT_MILLIS, DIAL_MILLIS)
        .build();
  }

  /**
   * As {@link #openRedialing}, for calls that can be repeated. A connection ends soon after the
   * peer's host has vanished. A peer that is only paused keeps it, since its kernel still answers.
   */
  public static ManagedChannel openForRetries(HostPort target, Security security) {
    NettyChannelBuilder builder =
        builder(target, security).withOption(ChannelOption.CONNECT_TIMEOUT_MILLIS, DIAL_MILLIS);
    if (Epoll.isAvailable()) {
      builder
          .withOption(EpollChannelOption.TCP_USER_TIMEOUT, UNACKNOWLEDGED_MILLIS)
          .withOption(EpollChannelOption.TCP_KEEPIDLE, PROBE_SECONDS)
          .withOption(EpollChannelOption.TCP_KEEPINTVL, PROBE_SECONDS);
    }
    return builder.build();
  }

  private static NettyChannelBuilder builder(HostPort target, Security security) {
    security.checkDial();
    Dialer dialer = new Dialer(target, security);
    NettyChannelBuilder builder =
        (NettyChannelBuilder)
            Grpc.newChannelBuilder(
                HostResolver.TARGET, dialer.credentials(), HostResolver.registry(target));
    if (Epoll.isAvailable()) {
      builder.withOption(EpollChannelOption.TCP_KEEPCNT, ForkMark.KEEP_COUNT);
    }
    return builder
        .intercept(dialer)
        .disableServiceConfigLookUp()
        .disableRetry()
        .keepAliveTime(KEEPALIVE_SECONDS, TimeUnit.SECONDS)
        .keepAliveTimeout(KEEPALIVE_TIMEOUT_SECONDS, TimeUnit.SECONDS)
        .maxInboundMessageSize(Protocol.MAX_MESSAGE_BYTES)
        .maxInboundMetadataSize(MAX_METADATA_BYTES);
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
