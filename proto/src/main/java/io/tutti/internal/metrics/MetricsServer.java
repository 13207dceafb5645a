package io.tutti.internal.metrics;

import io.micrometer.core.instrument.Tags;
import io.tutti.internal.metrics.WebServer.Request;
import io.tutti.internal.metrics.WebServer.Response;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.rpc.WebTls;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Serves /metrics, /healthz and /readyz over HTTP and HTTPS, and changes nothing. Probes and totals
 * are open to all. Whatever names a job or an address needs a key, and from another host TLS.
 */
public final class MetricsServer implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(MetricsServer.class);
  private static final String PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8";
  private static final String SCHEME = "Bearer ";
  private static final String USE_TLS =
      "plain HTTP shows no jobs to another host. Use https on this port, and trust what `tutti"
          + " credentials authority` gives under the name \"tutti\", or else TUTTI_TLS_CA; or tunnel"
          + " to this host; or, on a trusted network, start the coordinator with TUTTI_ENCRYPT=false";

  private static final Response NOT_READY =
      new Response(HttpURLConnection.HTTP_UNAVAILABLE, "not ready");
  private static final Response NEEDS_TLS = new Response(HttpURLConnection.HTTP_FORBIDDEN, USE_TLS);
  private static final Response NEEDS_KEY =
      new Response(
          HttpURLConnection.HTTP_UNAUTHORIZED,
          "send 'Authorization: Bearer KEY', with what `tutti credentials reader` prints, or the"
              + " coordinator's TUTTI_METRICS_TOKEN");

  /** Judges the key that a request shows. */
  public interface Readers {
    boolean admits(String key, boolean onThisHost);
  }

  /** What a request has shown. */
  private enum Access {
    TRUSTED,
    ANONYMOUS,
    WRONG_KEY,
    /** It comes from another host in the clear, so its key does not count. */
    EXPOSED
  }

  private final Map<String, Function<Access, Response>> pages = new ConcurrentHashMap<>();
  private final WebTls tls;
  private final WebServer server;
  private final HostPort address;
  private volatile Readers readers = (key, onThisHost) -> false;
  private volatile @Nullable Supplier<ClusterStatus> jobs;

  private MetricsServer(
      HostPort listen, String flag, WebTls tls, Consumer<Scrape> series, BooleanSupplier ready) {
    this.tls = tls;
    pages.put("/metrics", access -> scrape(series, access));
    pages.put("/healthz", access -> new Response(HttpURLConnection.HTTP_OK, "ok"));
    pages.put(
        "/readyz",
        access ->
            ready.getAsBoolean() ? new Response(HttpURLConnection.HTTP_OK, "ready") : NOT_READY);
    InetSocketAddress resolved = listen.resolve();
    server = new WebServer(tls::accepting, this::respond);
    try {
      address = listen.withPort(server.listen(resolved));
    } catch (IOException e) {
      server.close();
      throw listen.cannotListen(flag, e);
    }
  }

  /**
   * Starts serving. The series and the readiness are asked for each request, on the server's own
   * threads.
   *
   * @param flag the setting that chose the address, for error messages
   */
  public static MetricsServer start(
      HostPort listen,
      String flag,
      Security security,
      Consumer<Scrape> series,
      BooleanSupplier ready) {
    return new MetricsServer(listen, flag, new WebTls(security), series, ready);
  }

  /** Returns the address asked for, with the port that was bound. */
  public HostPort address() {
    return address;
  }

  /**
   * Says whose keys open the guarded pages, and add each job's series to /metrics. Until then,
   * nobody's does.
   */
  public void admit(Readers admitted, Supplier<ClusterStatus> status) {
    readers = admitted;
    jobs = status;
  }

  /** Adds a part of the status page. It needs no key, but must not ask for one in the clear. */
  public void serve(String path, String contentType, String body) {
    Response page = new Response(HttpURLConnection.HTTP_OK, contentType, body);
    pages.put(path, access -> access == Access.EXPOSED ? NEEDS_TLS : page);
  }

  /** Adds a page that needs a key. While it has no body, it answers that it is not ready. */
  public void serveGuarded(String path, String contentType, Supplier<Optional<String>> body) {
    pages.put(
        path,
        access ->
            switch (access) {
              case EXPOSED -> NEEDS_TLS;
              case ANONYMOUS, WRONG_KEY -> NEEDS_KEY;
              case TRUSTED ->
                  body.get()
                      .map(text -> new Response(HttpURLConnection.HTTP_OK, contentType, text))
                      .orElse(NOT_READY);
            });
  }

  @Override
  public void close() {
    server.close();
  }

  private Response scrape(Consumer<Scrape> series, Access access) {
    Supplier<ClusterStatus> status = jobs;
    if (access == Access.WRONG_KEY && status != null) {
      return NEEDS_KEY;
    }
    Scrape scrape = new Scrape();
    scrape.gauge(
        "build.info",
        "Always 1; its label is the release that this process runs.",
        Tags.of("version", Protocol.release()),
        1);
    series.accept(scrape);
    if (access == Access.TRUSTED && status != null) {
      JobMeters.addTo(scrape, status.get());
    }
    String note = access == Access.EXPOSED && status != null ? "# " + USE_TLS + "\n" : "";
    return new Response(
        HttpURLConnection.HTTP_OK, PROMETHEUS_TEXT, note + scrape.registry.scrape());
  }

  private Access access(Request request) {
    String authorization = request.authorization();
    if (!request.onThisHost() && !request.encrypted() && tls.isRequired()) {
      return Access.EXPOSED;
    } else if (authorization == null) {
      return Access.ANONYMOUS;
    }
    return authorization.startsWith(SCHEME)
            && readers.admits(authorization.substring(SCHEME.length()), request.onThisHost())
        ? Access.TRUSTED
        : Access.WRONG_KEY;
  }

  private Response respond(Request request) {
    String method = request.method();
    String path = request.path();
    Function<Access, Response> page = pages.get(path.replaceFirst("(?<=.)/$", ""));
    if (page == null) {
      return new Response(HttpURLConnection.HTTP_NOT_FOUND, "no such page; try /metrics");
    } else if (!method.equals("GET") && !method.equals("HEAD")) {
      return new Response(HttpURLConnection.HTTP_BAD_METHOD, "this page is read-only");
    }
    try {
      return page.apply(access(request));
    } catch (RuntimeException e) {
      LOG.warn("cannot serve {}", path, e);
      return new Response(HttpURLConnection.HTTP_INTERNAL_ERROR, "failed; the log says why");
    }
  }
}
