package io.tutti.internal.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.grpc.netty.shaded.io.netty.bootstrap.ServerBootstrap;
import io.grpc.netty.shaded.io.netty.buffer.ByteBuf;
import io.grpc.netty.shaded.io.netty.buffer.Unpooled;
import io.grpc.netty.shaded.io.netty.channel.Channel;
import io.grpc.netty.shaded.io.netty.channel.ChannelFuture;
import io.grpc.netty.shaded.io.netty.channel.ChannelFutureListener;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandlerContext;
import io.grpc.netty.shaded.io.netty.channel.ChannelInitializer;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.MultiThreadIoEventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.SimpleChannelInboundHandler;
import io.grpc.netty.shaded.io.netty.channel.nio.NioIoHandler;
import io.grpc.netty.shaded.io.netty.channel.socket.SocketChannel;
import io.grpc.netty.shaded.io.netty.channel.socket.nio.NioServerSocketChannel;
import io.grpc.netty.shaded.io.netty.handler.codec.ByteToMessageDecoder;
import io.grpc.netty.shaded.io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.grpc.netty.shaded.io.netty.handler.codec.http.FullHttpResponse;
import io.grpc.netty.shaded.io.netty.handler.codec.http.HttpRequest;
import io.grpc.netty.shaded.io.netty.handler.codec.http.HttpResponseStatus;
import io.grpc.netty.shaded.io.netty.handler.codec.http.HttpServerCodec;
import io.grpc.netty.shaded.io.netty.handler.codec.http.HttpVersion;
import io.grpc.netty.shaded.io.netty.handler.codec.http.QueryStringDecoder;
import io.grpc.netty.shaded.io.netty.handler.ssl.SslHandler;
import io.tutti.internal.rpc.Hosts;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.Function;
import java.util.function.Supplier;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Answers one request on each connection, in HTTP or HTTPS as its first byte shows. */
final class WebServer implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(WebServer.class);
  private static final int THREADS = 8;
  private static final int MAX_QUEUED_REQUESTS = 64;
  private static final long CONNECTION_LIMIT_SECONDS = 30;
  private static final byte TLS_HANDSHAKE = 22;
  private static final String CONTENT_POLICY =
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
          + " base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

  record Request(
      String method,
      String path,
      @Nullable String authorization,
      boolean onThisHost,
      boolean encrypted) {}

  record Response(int status, String contentType, String body) {
    Response(int status, String line) {
      this(status, "text/plain; charset=utf-8", line + "\n");
    }
  }

  private final ThreadFactory factory =
      new ThreadFactoryBuilder().setNameFormat("tutti-metrics-%d").setDaemon(true).build();
  private final EventLoopGroup loop =
      new MultiThreadIoEventLoopGroup(1, factory, NioIoHandler.newFactory());

  /** A page may wait for the coordinator's state, which must not hold up a probe. */
  private final ThreadPoolExecutor threads =
      new ThreadPoolExecutor(
          THREADS, THREADS, 30, SECONDS, new ArrayBlockingQueue<>(MAX_QUEUED_REQUESTS), factory);

  private final Supplier<SSLEngine> tls;
  private final Function<Request, Response> pages;

  WebServer(Supplier<SSLEngine> tls, Function<Request, Response> pages) {
    this.tls = tls;
    this.pages = pages;
    threads.allowCoreThreadTimeOut(true);
  }

  /** Starts serving, and returns the port that was bound. */
  int listen(InetSocketAddress address) throws IOException {
    ChannelFuture bound =
        new ServerBootstrap()
            .group(loop)
            .channel(NioServerSocketChannel.class)
            .childHandler(new Connection())
            .bind(address)
            .awaitUninterruptibly();
    if (!bound.isSuccess()) {
      throw new IOException(bound.cause());
    }
    return ((InetSocketAddress) bound.channel().localAddress()).getPort();
  }

  @Override
  public void close() {
    threads.shutdownNow();
    var unused = loop.shutdownGracefully(0, 0, SECONDS).awaitUninterruptibly();
  }

  private static void send(Channel channel, Response response) {
    byte[] body = response.body().getBytes(UTF_8);
    FullHttpResponse message =
        new DefaultFullHttpResponse(
            HttpVersion.HTTP_1_1,
            HttpResponseStatus.valueOf(response.status()),
            Unpooled.wrappedBuffer(body));
    message
        .headers()
        .set("Allow", "GET, HEAD")
        .set("Cache-Control", "no-store")
        .set("Connection", "close")
        .setInt("Content-Length", body.length)
        .set("Content-Security-Policy", CONTENT_POLICY)
        .set("Content-Type", response.contentType())
        .set("X-Content-Type-Options", "nosniff");
    if (response.status() == HttpURLConnection.HTTP_UNAUTHORIZED) {
      message.headers().set("WWW-Authenticate", "Bearer");
    }
    var unused = channel.writeAndFlush(message).addListener(ChannelFutureListener.CLOSE);
  }

  private static void drop(Channel channel) {
    var unused = channel.close();
  }

  private final class Connection extends ChannelInitializer<SocketChannel> {
    @Override
    protected void initChannel(SocketChannel channel) {
      channel.pipeline().addLast(new FirstByte(), new HttpServerCodec(), new Exchange(channel));
      Future<?> limit = loop.schedule(() -> drop(channel), CONNECTION_LIMIT_SECONDS, SECONDS);
      var unused = channel.closeFuture().addListener(closed -> limit.cancel(false));
    }
  }

  /** Netty's OptionalSslHandler would need its certificate before anyone has asked for TLS. */
  private final class FirstByte extends ByteToMessageDecoder {
    @Override
    protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> out) {
      if (in.getByte(in.readerIndex()) == TLS_HANDSHAKE) {
        context.pipeline().addAfter(context.name(), null, new SslHandler(tls.get()));
      }
      context.pipeline().remove(this);
    }
  }

  private final class Exchange extends SimpleChannelInboundHandler<HttpRequest> {
    private final SocketChannel channel;
    private boolean asked;

    Exchange(SocketChannel channel) {
      this.channel = channel;
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, HttpRequest message) {
      if (asked) {
        return;
      }
      asked = true;
      if (message.decoderResult().isFailure()) {
        send(channel, new Response(HttpURLConnection.HTTP_BAD_REQUEST, "malformed request"));
        return;
      }
      Request request =
          new Request(
              message.method().name(),
              new QueryStringDecoder(message.uri()).path(),
              message.headers().get("Authorization"),
              Hosts.areOne(channel.localAddress(), channel.remoteAddress()),
              channel.pipeline().get(SslHandler.class) != null);
      threads.execute(() -> send(channel, pages.apply(request)));
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      LOG.debug("dropped a reader at {}", channel.remoteAddress(), cause);
      drop(channel);
    }
  }
}
