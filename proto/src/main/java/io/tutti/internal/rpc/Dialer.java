package io.tutti.internal.rpc;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Throwables;
import io.grpc.Attributes;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ChannelCredentials;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ForwardingClientCall.SimpleForwardingClientCall;
import io.grpc.ForwardingClientCallListener.SimpleForwardingClientCallListener;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.netty.shaded.io.grpc.netty.InternalNettyChannelCredentials;
import io.grpc.netty.shaded.io.grpc.netty.InternalProtocolNegotiator;
import io.grpc.netty.shaded.io.grpc.netty.InternalProtocolNegotiators;
import io.grpc.netty.shaded.io.netty.buffer.ByteBuf;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandler;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandlerContext;
import io.tutti.internal.proto.Failure;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Introduces each connection of one channel. A call that fails because the peer was refused ends as
 * UNAUTHENTICATED, with a {@link Failure} that says why.
 */
final class Dialer implements ClientInterceptor {
  /** An HTTP/2 server begins with a frame of settings, whose type is its fourth byte. */
  private static final int HTTP2_SETTINGS = 4;

  private final HostPort target;
  private final Security security;

  /** Kept here, since gRPC reports only the last of a name's addresses that it tried. */
  private final AtomicReference<@Nullable Refusal> unreported = new AtomicReference<>();

  Dialer(HostPort target, Security security) {
    this.target = target;
    this.security = security;
  }

  ChannelCredentials credentials() {
    return InternalNettyChannelCredentials.create(
        new InternalProtocolNegotiator.ClientFactory() {
          @Override
          public InternalProtocolNegotiator.ProtocolNegotiator newNegotiator() {
            return Negotiation.before(InternalProtocolNegotiators.plaintext(), Attempt::new);
          }

          @Override
          public int getDefaultPort() {
            return target.port();
          }
        });
  }

  @Override
  public <Q, R> ClientCall<Q, R> interceptCall(
      MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
    return new SimpleForwardingClientCall<>(next.newCall(method, options)) {
      @Override
      public void start(Listener<R> listener, Metadata headers) {
        super.start(new Explaining<>(listener), headers);
      }
    };
  }

  private final class Explaining<R> extends SimpleForwardingClientCallListener<R> {
    Explaining(ClientCall.Listener<R> listener) {
      super(listener);
    }

    @Override
    public void onClose(Status status, Metadata trailers) {
      Refusal refusal =
          status.getCode() == Status.Code.UNAVAILABLE ? unreported.getAndSet(null) : null;
      if (status.getCause() instanceof Refusal reported) {
        refusal = reported;
      }
      if (refusal == null) {
        super.onClose(status, trailers);
        return;
      }
      String message = "the service at " + target + " " + refusal.getMessage();
      StatusRuntimeException failure =
          new FailureException(message).toStatus(Status.UNAUTHENTICATED);
      super.onClose(failure.getStatus(), requireNonNull(failure.getTrailers()));
    }
  }

  /** One connection. */
  private final class Attempt extends Negotiation {
    private @Nullable Introduction introduction;
    private boolean heardHello;
    private boolean failed;

    Attempt(ChannelHandler grpc) {
      super(grpc);
    }

    @Override
    public void channelActive(ChannelHandlerContext context) throws Exception {
      introduction =
          Introduction.dialing(
              Introduction.Port.GRPC, security, target, local(context), remote(context));
      say(context, introduction.hello());
      super.channelActive(context);
    }

    @Override
    protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> out)
        throws IOException {
      Introduction begun = requireNonNull(introduction);
      if (failed) {
        in.skipBytes(in.readableBytes());
      } else if (!heardHello && in.readableBytes() >= Introduction.OPENING_BYTES) {
        checkOpening(peekOpening(in));
        if (in.readableBytes() >= Introduction.HELLO_BYTES) {
          hear(context, begun, in);
          heardHello = true;
          say(context, begun.proof());
        }
      } else if (heardHello && in.readableBytes() >= Introduction.PROOF_BYTES) {
        if (!begun.isProof(take(in, Introduction.PROOF_BYTES))) {
          throw begun.anotherSecret();
        }
        unreported.set(null);
        handOver(context, context.name(), Attributes.EMPTY);
      }
    }

    private void checkOpening(byte[] opening) throws IOException {
      if (Introduction.Port.GRPC.isNamedBy(opening)) {
        Introduction.checkVersion(opening);
      } else if (opening[0] == 0 && opening[3] == HTTP2_SETTINGS) {
        throw new Refusal(
            ("is some other service, or a release of Tutti from before protocol version %d:"
                    + " correct the address, or run one release everywhere")
                .formatted(Protocol.VERSION));
      } else {
        throw new IOException("what answers is not Tutti's gRPC port");
      }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable thrown) {
      if (failed) {
        return;
      }
      failed = true;
      Throwable cause = Throwables.getRootCause(thrown);
      if (introduction != null) {
        cause = introduction.explain(thrown).map(Throwable.class::cast).orElse(cause);
      }
      if (cause instanceof Refusal refusal) {
        unreported.set(refusal);
      }
      context.fireExceptionCaught(Status.UNAVAILABLE.withCause(cause).asRuntimeException());
    }
  }
}
