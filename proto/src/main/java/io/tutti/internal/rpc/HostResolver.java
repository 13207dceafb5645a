package io.tutti.internal.rpc;

import static java.util.Objects.requireNonNull;

import io.grpc.EquivalentAddressGroup;
import io.grpc.NameResolver;
import io.grpc.NameResolverProvider;
import io.grpc.NameResolverRegistry;
import io.grpc.Status;
import io.grpc.StatusOr;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.URI;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds one channel's host. gRPC's own resolver refuses names with an underscore, and has a name's
 * addresses tried in turn, each for as long as it stays silent.
 */
final class HostResolver extends NameResolver {
  private static final String SCHEME = "tutti";

  static final String TARGET = SCHEME + ":///";

  private final HostPort target;
  private final Args args;

  // Guarded by the channel's synchronization context.
  private @Nullable Listener2 listener;
  private boolean resolving;

  private HostResolver(HostPort target, Args args) {
    this.target = target;
    this.args = args;
  }

  /** Returns a registry in which {@link #TARGET} means this address. */
  static NameResolverRegistry registry(HostPort target) {
    NameResolverRegistry registry = new NameResolverRegistry();
    registry.register(
        new NameResolverProvider() {
          @Override
          public NameResolver newNameResolver(URI uri, Args args) {
            return new HostResolver(target, args);
          }

          @Override
          public String getDefaultScheme() {
            return SCHEME;
          }

          @Override
          protected boolean isAvailable() {
            return true;
          }

          @Override
          protected int priority() {
            return 0;
          }
        });
    return registry;
  }

  @Override
  public String getServiceAuthority() {
    return SCHEME;
  }

  @Override
  public void start(Listener2 results) {
    listener = results;
    refresh();
  }

  @Override
  public void refresh() {
    if (!resolving) {
      resolving = true;
      Executor executor =
          target.isNumeric() ? Runnable::run : requireNonNull(args.getOffloadExecutor());
      executor.execute(
          () -> {
            List<SocketAddress> found = lookUp();
            args.getSynchronizationContext().execute(() -> tell(found));
          });
    }
  }

  @Override
  public void shutdown() {
    listener = null;
  }

  private List<SocketAddress> lookUp() {
    List<InetAddress> all = target.lookUp();
    Stream<SocketAddress> answering =
        all.size() < 2
            ? Stream.empty()
            : new Shortlist(List.of(target))
                .leads().first().toJavaUtil().stream().map(Shortlist.Lead::address);
    return Stream.concat(
            answering, all.stream().map(each -> new InetSocketAddress(each, target.port())))
        .distinct()
        .toList();
  }

  private void tell(List<SocketAddress> found) {
    resolving = false;
    if (listener != null) {
      StatusOr<List<EquivalentAddressGroup>> outcome =
          found.isEmpty()
              ? StatusOr.fromStatus(
                  Status.UNAVAILABLE.withDescription("cannot resolve the host name in " + target))
              : StatusOr.fromValue(found.stream().map(EquivalentAddressGroup::new).toList());
      var unused =
          listener.onResult2(ResolutionResult.newBuilder().setAddressesOrError(outcome).build());
    }
  }
}
