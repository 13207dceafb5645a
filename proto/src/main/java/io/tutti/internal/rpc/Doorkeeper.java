package io.tutti.internal.rpc;

import io.grpc.Attributes;
import io.grpc.ServerCredentials;
import io.grpc.netty.shaded.io.grpc.netty.InternalNettyServerCredentials;
import io.grpc.netty.shaded.io.grpc.netty.InternalProtocolNegotiators;
import io.grpc.netty.shaded.io.netty.buffer.ByteBuf;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandler;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandlerContext;
import io.tutti.internal.rpc.TokenCheck.Caller;
import java.io.IOException;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Meets one connection to a gRPC port, and tells {@link TokenCheck} who is calling. Tutti's own
 * processes begin with an {@link Introduction}; other clients with TLS; health probes with neither.
 */
final class Doorkeeper extends Negotiation {
  private static final Logger log = LoggerFactory.getLogger(Doorkeeper.class);
  private static final int TLS_HANDSHAKE_RECORD = 0x16;
  private static final String TLS_HANDLER = "tls";

  private final Security security;
  private @Nullable Introduction introduction;
  private boolean heardHello;
  private boolean failed;

  private Doorkeeper(Security security, ChannelHandler grpc) {
    super(grpc);
    this.security = security;
  }

  static ServerCredentials credentials(Security security) {
    return InternalNettyServerCredentials.create(
        before(
            InternalProtocolNegotiators.serverPlaintext(), grpc -> new Doorkeeper(security, grpc)));
  }

  @Override
  protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> out)
      throws IOException {
    if (failed) {
      in.skipBytes(in.readableBytes());
      return;
    }
    if (introduction == null && in.readableBytes() >= Introduction.OPENING_BYTES) {
      open(context, peekOpening(in));
    }
    if (introduction == null) {
      return;
    }
    if (!heardHello && in.readableBytes() >= Introduction.HELLO_BYTES) {
      hear(context, introduction, in);
      heardHello = true;
    } else if (heardHello && in.readableBytes() >= Introduction.PROOF_BYTES) {
      if (!introduction.isProof(take(in, Introduction.PROOF_BYTES))) {
        say(context, Introduction.noProof());
        throw introduction.anotherSecret();
      }
      say(context, introduction.proof());
      admit(context, context.name(), Caller.PROVEN);
    }
  }

  private void open(ChannelHandlerContext context, byte[] opening) throws Refusal {
    if (Introduction.Port.GRPC.isNamedBy(opening)) {
      introduction =
          Introduction.accepting(Introduction.Port.GRPC, security, local(context), remote(context));
      say(context, introduction.hello());
      Introduction.checkVersion(opening);
    } else if (opening[0] == TLS_HANDSHAKE_RECORD) {
      context.pipeline().addAfter(context.name(), TLS_HANDLER, tls(security.tls().accepting()));
      // A derived certificate is itself the proof, and without one no call gets through TLS.
      admit(context, TLS_HANDLER, security.hasTlsFiles() ? Caller.SHELTERED : Caller.PROVEN);
    } else {
      boolean mayBePlain = !security.encrypts() || Hosts.areOne(local(context), remote(context));
      boolean sheltered = mayBePlain && !security.hasTlsFiles();
      admit(context, context.name(), sheltered ? Caller.SHELTERED : Caller.EXPOSED);
    }
  }

  private void admit(ChannelHandlerContext context, String afterHandler, Caller caller) {
    handOver(context, afterHandler, Attributes.newBuilder().set(TokenCheck.CALLER, caller).build());
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable thrown) {
    failed = true;
    log.debug("dropped a connection from {}", context.channel().remoteAddress(), thrown);
    var unused = context.close();
  }
}
