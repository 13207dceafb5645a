package io.tutti.internal.rpc;

import static java.util.Objects.requireNonNull;

import io.grpc.Attributes;
import io.grpc.netty.shaded.io.grpc.netty.GrpcHttp2ConnectionHandler;
import io.grpc.netty.shaded.io.grpc.netty.InternalProtocolNegotiationEvent;
import io.grpc.netty.shaded.io.grpc.netty.InternalProtocolNegotiator.ProtocolNegotiator;
import io.grpc.netty.shaded.io.grpc.netty.ProtocolNegotiationEvent;
import io.grpc.netty.shaded.io.netty.buffer.ByteBuf;
import io.grpc.netty.shaded.io.netty.buffer.ByteBufUtil;
import io.grpc.netty.shaded.io.netty.buffer.Unpooled;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandler;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandlerContext;
import io.grpc.netty.shaded.io.netty.handler.codec.ByteToMessageDecoder;
import io.grpc.netty.shaded.io.netty.handler.ssl.SslHandler;
import io.grpc.netty.shaded.io.netty.util.AsciiString;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/**
 * Holds a new connection back from gRPC until its peer is known. It plugs in where gRPC's own TLS
 * and ALTS do, since no interceptor sees a channel reconnect.
 */
abstract class Negotiation extends ByteToMessageDecoder {
  /** Many cold JVMs that start at once can overrun Netty's 10 s. */
  private static final long TLS_LIMIT_SECONDS = 60;

  private final ChannelHandler grpc;
  private @Nullable ProtocolNegotiationEvent start;

  Negotiation(ChannelHandler grpc) {
    this.grpc = grpc;
  }

  /** Returns a negotiator that puts one of these before the plain one's handler. */
  static ProtocolNegotiator before(
      ProtocolNegotiator plain, Function<ChannelHandler, Negotiation> negotiation) {
    return new ProtocolNegotiator() {
      @Override
      public AsciiString scheme() {
        return plain.scheme();
      }

      @Override
      public ChannelHandler newHandler(GrpcHttp2ConnectionHandler grpc) {
        return negotiation.apply(plain.newHandler(grpc));
      }

      @Override
      public void close() {
        plain.close();
      }
    };
  }

  @Override
  public final void userEventTriggered(ChannelHandlerContext context, Object event)
      throws Exception {
    if (event instanceof ProtocolNegotiationEvent held) {
      start = held;
    } else {
      super.userEventTriggered(context, event);
    }
  }

  /** Gives gRPC the connection, and whatever has arrived but was not taken. */
  final void handOver(ChannelHandlerContext context, String afterHandler, Attributes attributes) {
    context.pipeline().addAfter(afterHandler, null, grpc);
    context.fireUserEventTriggered(
        InternalProtocolNegotiationEvent.withAttributes(requireNonNull(start), attributes));
    context.pipeline().remove(this);
  }

  /** Takes the peer's hello, and starts TLS if the two sides need it. */
  static void hear(ChannelHandlerContext context, Introduction introduction, ByteBuf in)
      throws IOException {
    Optional<SSLEngine> engine = introduction.hear(take(in, Introduction.HELLO_BYTES));
    if (engine.isPresent()) {
      if (in.isReadable()) {
        // These bytes would pass for ones that TLS had vouched for.
        throw new IOException("the peer did not wait for TLS");
      }
      context.pipeline().addBefore(context.name(), null, tls(engine.get()));
    }
  }

  static SslHandler tls(SSLEngine engine) {
    SslHandler handler = new SslHandler(engine);
    handler.setHandshakeTimeout(TLS_LIMIT_SECONDS, TimeUnit.SECONDS);
    return handler;
  }

  static void say(ChannelHandlerContext context, byte[] bytes) {
    var unused = context.writeAndFlush(Unpooled.wrappedBuffer(bytes));
  }

  static byte[] peekOpening(ByteBuf in) {
    return ByteBufUtil.getBytes(in, in.readerIndex(), Introduction.OPENING_BYTES);
  }

  static byte[] take(ByteBuf in, int bytes) {
    return ByteBufUtil.getBytes(in.readSlice(bytes));
  }

  static InetSocketAddress local(ChannelHandlerContext context) {
    return (InetSocketAddress) context.channel().localAddress();
  }

  static InetSocketAddress remote(ChannelHandlerContext context) {
    return (InetSocketAddress) context.channel().remoteAddress();
  }
}
