package io.tutti.internal.worker.link.connect;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.google.common.base.Throwables;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Refusal;
import io.tutti.internal.worker.link.Connection;
import io.tutti.internal.worker.link.Connector;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.link.shm.RingTransport;
import io.tutti.internal.worker.link.transport.Sockets;
import io.tutti.internal.worker.link.transport.Transport;
import java.io.IOException;
import java.net.ConnectException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Dials and accepts connections, a virtual thread for each handshake.
 *
 * <p>Two workers may dial each other at once. The one with the lower id decides: it claims the peer
 * for whichever connection comes first, and turns the other away.
 */
public final class SocketConnector implements Connector {
  /** Further connections wait their turn in the kernel's queue, where they cost nothing. */
  private static final int MOST_HANDSHAKES = 128;

  /**
   * A hang-up may mean a rejected certificate, or only that the handshake was slow. So a few are
   * retried.
   */
  private static final int MOST_HANG_UPS = 5;

  private static final Logger log = LoggerFactory.getLogger(SocketConnector.class);
  private static final Duration RETRY_PAUSE = Duration.ofMillis(50);
  private static final int CONNECT_LIMIT_MILLIS = 3000;

  private final LinkSettings settings;
  private final ServerSocketChannel server;
  private final Set<Long> claimed = ConcurrentHashMap.newKeySet();
  private final Semaphore handshakes = new Semaphore(MOST_HANDSHAKES);
  private volatile @Nullable Listener listener;

  /** Creates a connector that peers reach at the server, which it then owns. */
  public SocketConnector(LinkSettings settings, ServerSocketChannel server) {
    this.settings = settings;
    this.server = server;
  }

  @Override
  public Transport loopback() {
    return RingTransport.loopback();
  }

  @Override
  public void start(Listener outcomes) {
    listener = outcomes;
    Thread.ofVirtual().name("tutti-accept").start(this::acceptAll);
  }

  @Override
  public void dial(Link link, String address) {
    Thread.ofVirtual().name("tutti-dial").start(() -> dialUntilSettled(link, address));
  }

  @Override
  public void release(long peerId) {
    claimed.remove(peerId);
  }

  private boolean claim(long peerId) {
    return settings.workerId() > peerId || claimed.add(peerId);
  }

  private void dialUntilSettled(Link link, String address) {
    for (int hangUps = 0; link.isConnecting(); LockSupport.parkNanos(RETRY_PAUSE.toNanos())) {
      if (!claim(link.peerId())) {
        continue;
      }
      try {
        if (dialOnce(link.peerId(), HostPort.parse(address))) {
          return;
        }
      } catch (Refusal e) {
        listener().unreachable(link, String.valueOf(e.getMessage()));
      } catch (ConnectException | IllegalArgumentException e) {
        listener().unreachable(link, "cannot be reached at " + address + ": " + e.getMessage());
      } catch (IOException | RuntimeException e) {
        Throwable cause = Throwables.getRootCause(e);
        String problem = address + ": " + requireNonNullElse(cause.getMessage(), "it hung up");
        link.noteDialProblem(problem);
        if (e instanceof Conversation.HangUp && ++hangUps == MOST_HANG_UPS) {
          String advice = "; check TUTTI_TOKEN, and any TUTTI_TLS_CERT and TUTTI_TLS_CA, on both";
          listener().unreachable(link, "failed the handshake at " + problem + advice);
        }
      }
      release(link.peerId());
    }
  }

  private boolean dialOnce(long peerId, HostPort address) throws IOException {
    SocketChannel socket = SocketChannel.open();
    Connection connection = null;
    try {
      socket.socket().connect(address.resolve(), CONNECT_LIMIT_MILLIS);
      connection = Handshake.dial(settings, socket, address, peerId);
    } finally {
      if (connection == null) {
        Sockets.close(socket);
      }
    }
    if (connection != null) {
      listener().connected(connection);
    }
    return connection != null;
  }

  private void acceptAll() {
    while (server.isOpen()) {
      handshakes.acquireUninterruptibly();
      try {
        SocketChannel socket = server.accept();
        Thread.ofVirtual().name("tutti-handshake").start(() -> acceptOne(socket));
      } catch (IOException e) {
        handshakes.release();
        log.debug("accepting failed", e);
        LockSupport.parkNanos(RETRY_PAUSE.toNanos());
      }
    }
  }

  private void acceptOne(SocketChannel socket) {
    AtomicLong admitted = new AtomicLong();
    Connection connection = null;
    try {
      connection = Handshake.accept(settings, socket, id -> admit(id, admitted));
    } catch (IOException | RuntimeException e) {
      log.debug("dropped a connection to the data port", e);
      release(admitted.get());
    } finally {
      handshakes.release();
    }
    if (connection == null) {
      Sockets.close(socket);
    } else {
      listener().connected(connection);
    }
  }

  private boolean admit(long peerId, AtomicLong admitted) {
    boolean claimedNow = claim(peerId);
    admitted.set(claimedNow ? peerId : 0);
    return claimedNow;
  }

  private Listener listener() {
    return requireNonNull(listener);
  }

  @Override
  public void close() {
    Sockets.close(server);
  }
}
