package io.tutti.internal.rpc;

import io.grpc.Attributes;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Turns away the calls of whoever has not shown the cluster's secret. */
final class TokenCheck implements ServerInterceptor {
  /** What a connection has shown. */
  enum Caller {
    /** It knows the secret. */
    PROVEN,
    /** Nothing, but it needs no more encryption than it has, so a call may carry the token. */
    SHELTERED,
    /** It lacks the encryption that it needs. */
    EXPOSED
  }

  static final Attributes.Key<Caller> CALLER = Attributes.Key.create("tutti-caller");

  private static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);
  private static final String SCHEME = "Bearer ";

  private final Security security;

  TokenCheck(Security security) {
    this.security = security;
  }

  @Override
  public <Q, R> ServerCall.Listener<Q> interceptCall(
      ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
    Optional<String> objection =
        objection(call.getAttributes().get(CALLER), headers.get(AUTHORIZATION));
    if (objection.isEmpty()) {
      return next.startCall(call, headers);
    }
    String message =
        ("%s. If the caller is Tutti itself, it is of a release from before protocol version %d:"
                + " run one release everywhere")
            .formatted(objection.get(), Protocol.VERSION);
    StatusRuntimeException refusal = new FailureException(message).toStatus(Status.UNAUTHENTICATED);
    call.close(refusal.getStatus(), refusal.getTrailers());
    return new ServerCall.Listener<>() {};
  }

  private Optional<String> objection(@Nullable Caller caller, @Nullable String offered) {
    if (caller == Caller.PROVEN || (caller == Caller.SHELTERED && security.isOpen())) {
      return Optional.empty();
    } else if (caller != Caller.SHELTERED) {
      return Optional.of(
          security.hasTlsFiles()
              ? "this cluster needs TLS, with the authority in its TUTTI_TLS_CA"
              : "from another host this cluster needs TLS, with what `tutti credentials pem` prints"
                  + " for its TUTTI_TOKEN");
    } else if (offered == null) {
      return Optional.of(
          "this cluster needs a token: send its TUTTI_TOKEN as a bearer token, or use TLS with what"
              + " `tutti credentials pem` prints");
    }
    return offered.startsWith(SCHEME) && security.isToken(offered.substring(SCHEME.length()))
        ? Optional.empty()
        : Optional.of("the token was refused: send the cluster's TUTTI_TOKEN");
  }
}
