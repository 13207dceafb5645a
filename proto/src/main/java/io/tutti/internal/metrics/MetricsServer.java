package io.tutti.internal.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.micrometer.core.instrument.Tags;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.rpc.ListenErrors;
import io.tutti.internal.rpc.Protocol;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Serves /metrics, /healthz and /readyz over HTTP, and changes nothing. Probes and totals are open
 * to all. Whatever names a job or an address needs a key.
 */
public final class MetricsServer implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(MetricsServer.class);
  private static final String PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8";
  private static final String SCHEME = "Bearer ";
  private static final int THREADS = 8;
  private static final int MAX_QUEUED_REQUESTS = 64;
  private static final long REQUEST_LIMIT_SECONDS = 30;
  private static final String CONTENT_POLICY =
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
          + " base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

  private static final Response NOT_READY =
      new Response(HttpURLConnection.HTTP_UNAVAILABLE, "not ready");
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
    WRONG_KEY
  }

  private record Response(int status, String contentType, String body) {
    Response(int status, String line) {
      this(status, "text/plain; charset=utf-8", line + "\n");
    }
  }

  private final Map<String, Function<Access, Response>> pages = new ConcurrentHashMap<>();
  private final ThreadPoolExecutor threads =
      new ThreadPoolExecutor(
          THREADS,
          THREADS,
          30,
          TimeUnit.SECONDS,
          new ArrayBlockingQueue<>(MAX_QUEUED_REQUESTS),
          new ThreadFactoryBuilder().setNameFormat("tutti-metrics-%d").setDaemon(true).build());
  private final HttpServer server;
  private final HostPort address;
  private volatile Readers readers = (key, onThisHost) -> false;
  private volatile @Nullable Supplier<ClusterStatus> jobs;

  private MetricsServer(HttpServer server, HostPort address) {
    this.server = server;
    this.address = address;
  }

  /**
   * Starts serving. The series and the readiness are asked for each request, on the server's own
   * threads.
   *
   * @param flag the setting that chose the address, for error messages
   */
  public static MetricsServer start(
      HostPort listen, String flag, Consumer<Scrape> series, BooleanSupplier ready) {
    HttpServer server;
    try {
      server = HttpServer.create(listen.resolve(), 0);
    } catch (IOException e) {
      throw ListenErrors.explain(listen, flag, e);
    }
    MetricsServer metrics =
        new MetricsServer(server, listen.withPort(server.getAddress().getPort()));
    metrics.pages.put("/metrics", access -> metrics.scrape(series, access));
    metrics.pages.put("/healthz", access -> new Response(HttpURLConnection.HTTP_OK, "ok"));
    metrics.pages.put(
        "/readyz",
        access ->
            ready.getAsBoolean() ? new Response(HttpURLConnection.HTTP_OK, "ready") : NOT_READY);
    metrics.threads.allowCoreThreadTimeOut(true);
    server.setExecutor(request -> metrics.threads.execute(() -> runWithDeadline(request)));
    server.createContext("/", metrics::handle);
    server.start();
    return metrics;
  }

  /** Returns the address asked for, with the port that was bound. */
  public HostPort address() {
    return address;
  }

  /** Says whose keys open the guarded pages. Until then, nobody's does. */
  public void admit(Readers admitted) {
    readers = admitted;
  }

  /** Adds each job's series to /metrics, for the requests that have a key. */
  public void showJobs(Supplier<ClusterStatus> status) {
    jobs = status;
  }

  /** Adds a page that is open to all. */
  public void serve(String path, String contentType, String body) {
    pages.put(path, access -> new Response(HttpURLConnection.HTTP_OK, contentType, body));
  }

  /** Adds a page that needs a key. While it has no body, it answers that it is not ready. */
  public void serveGuarded(String path, String contentType, Supplier<Optional<String>> body) {
    pages.put(
        path,
        access ->
            access != Access.TRUSTED
                ? NEEDS_KEY
                : body.get()
                    .map(text -> new Response(HttpURLConnection.HTTP_OK, contentType, text))
                    .orElse(NOT_READY));
  }

  @Override
  public void close() {
    server.stop(0);
    threads.shutdownNow();
  }

  /** An interrupt closes the connection, so that a silent client cannot keep one of the threads. */
  private static void runWithDeadline(Runnable request) {
    FutureTask<Boolean> task = new FutureTask<>(request, true);
    CompletableFuture.delayedExecutor(REQUEST_LIMIT_SECONDS, TimeUnit.SECONDS, Runnable::run)
        .execute(() -> task.cancel(true));
    task.run();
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
    return new Response(HttpURLConnection.HTTP_OK, PROMETHEUS_TEXT, scrape.registry.scrape());
  }

  private Access access(HttpExchange exchange) {
    String authorization = exchange.getRequestHeaders().getFirst("Authorization");
    if (authorization == null) {
      return Access.ANONYMOUS;
    }
    boolean onThisHost = Hosts.areOne(exchange.getLocalAddress(), exchange.getRemoteAddress());
    return authorization.startsWith(SCHEME)
            && readers.admits(authorization.substring(SCHEME.length()), onThisHost)
        ? Access.TRUSTED
        : Access.WRONG_KEY;
  }

  private void handle(HttpExchange exchange) throws IOException {
    try (exchange) {
      Access access = access(exchange);
      Response response =
          respond(exchange.getRequestMethod(), exchange.getRequestURI().getPath(), access);
      if (response.equals(NEEDS_KEY)) {
        exchange.getResponseHeaders().set("WWW-Authenticate", "Bearer");
      }
      exchange.getResponseHeaders().set("Cache-Control", "no-store");
      exchange.getResponseHeaders().set("Content-Security-Policy", CONTENT_POLICY);
      exchange.getResponseHeaders().set("Allow", "GET, HEAD");
      exchange.getResponseHeaders().set("Content-Type", response.contentType());
      exchange.getResponseHeaders().set("X-Content-Type-Options", "nosniff");
      byte[] body = response.body().getBytes(UTF_8);
      if (body.length == 0 || exchange.getRequestMethod().equals("HEAD")) {
        exchange.sendResponseHeaders(response.status(), -1);
      } else {
        exchange.sendResponseHeaders(response.status(), body.length);
        exchange.getResponseBody().write(body);
      }
    }
  }

  private Response respond(String method, String path, Access access) {
    Function<Access, Response> page = pages.get(path.replaceFirst("(?<=.)/$", ""));
    if (page == null) {
      return new Response(HttpURLConnection.HTTP_NOT_FOUND, "no such page; try /metrics");
    } else if (!method.equals("GET") && !method.equals("HEAD")) {
      return new Response(HttpURLConnection.HTTP_BAD_METHOD, "this page is read-only");
    }
    try {
      return page.apply(access);
    } catch (RuntimeException e) {
      LOG.warn("cannot serve {}", path, e);
      return new Response(HttpURLConnection.HTTP_INTERNAL_ERROR, "failed; the log says why");
    }
  }
}
