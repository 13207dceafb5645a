package io.tutti.internal.worker.link.connect;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.link.Connection;
import io.tutti.internal.worker.link.Connector;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.link.shm.RingTransport;
import io.tutti.internal.worker.link.transport.Sockets;
import io.tutti.internal.worker.link.transport.Transport;
import java.io.IOException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.List;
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

  private static final Logger log = LoggerFactory.getLogger(SocketConnector.class);
  private static final Duration RETRY_PAUSE = Duration.ofMillis(50);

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
  public void dial(Link link, List<String> addresses) {
    Thread.ofVirtual().name("tutti-dial").start(() -> dialUntilSettled(link, addresses));
  }

  @Override
  public void release(long peerId) {
    claimed.remove(peerId);
  }

  private boolean claim(long peerId) {
    return settings.workerId() > peerId || claimed.add(peerId);
  }

  private void dialUntilSettled(Link link, List<String> addresses) {
    for (Dialing dialing = new Dialing(settings, link, addresses, listener());
        link.isConnecting();
        LockSupport.parkNanos(RETRY_PAUSE.toNanos())) {
      if (claim(link.peerId())) {
        if (dialing.tryAll()) {
          return;
        }
        release(link.peerId());
      }
    }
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
