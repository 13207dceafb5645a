package io.tutti.internal.rpc;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.common.collect.AbstractIterator;
import com.google.common.collect.FluentIterable;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.channels.UnsupportedAddressTypeException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The addresses at which one process may be. It yields those that take a connection, and the caller
 * finds out whether the right process answers. As in RFC 8305, an address has a head start on the
 * next, so that one which swallows packets delays the others little.
 */
public final class Shortlist {
  private static final long HEAD_START_NANOS = MILLISECONDS.toNanos(250);
  private static final long CONNECT_LIMIT_NANOS = MILLISECONDS.toNanos(3000);

  /** One of the addresses that a name stands for. A certificate must have the name. */
  public record Lead(HostPort name, InetSocketAddress address) {
    @Override
    public String toString() {
      HostPort number = HostPort.of(address);
      return name.isNumeric() ? name.toString() : name + " (" + number.host() + ")";
    }
  }

  /** A blocking socket that has connected, and is the caller's to close. */
  public record Answer(Lead lead, SocketChannel socket) {}

  private final List<Lead> untried = new ArrayList<>();
  private final List<String> problems = new ArrayList<>();
  private boolean refused;
  private boolean timedOut;

  /** Looks the names up. */
  public Shortlist(List<HostPort> candidates) {
    for (HostPort name : candidates) {
      List<InetAddress> addresses = name.lookUp();
      addresses.forEach(
          address -> untried.add(new Lead(name, new InetSocketAddress(address, name.port()))));
      if (addresses.isEmpty()) {
        problems.add(name + ": the name does not resolve");
      }
    }
  }

  /** Yields each as it answers, until none is left or the thread is interrupted. */
  public Iterable<Answer> answers() {
    return () ->
        new AbstractIterator<>() {
          @Override
          protected @Nullable Answer computeNext() {
            Optional<Answer> next = nextAnswer();
            return next.isPresent() ? next.get() : endOfData();
          }
        };
  }

  /** As {@link #answers}, for a caller that makes a connection of its own. */
  public FluentIterable<Lead> leads() {
    return FluentIterable.from(answers())
        .transform(
            answer -> {
              close(answer.socket());
              return answer.lead();
            });
  }

  private Optional<Answer> nextAnswer() {
    Map<SocketChannel, Lead> dialing = new LinkedHashMap<>();
    try (Selector selector = Selector.open()) {
      Optional<SocketChannel> first = race(selector, dialing);
      if (first.isEmpty()) {
        return Optional.empty();
      }
      first.get().keyFor(selector).cancel();
      first.get().configureBlocking(true);
      Lead lead = requireNonNull(dialing.remove(first.get()));
      untried.remove(lead);
      return Optional.of(new Answer(lead, first.get()));
    } catch (IOException e) {
      problems.add("cannot dial: " + e.getMessage());
      return Optional.empty();
    } finally {
      dialing.keySet().forEach(Shortlist::close);
    }
  }

  /** Notes why what answered is of no use. */
  public void reject(Lead lead, String problem) {
    problems.add(lead + ": " + problem);
  }

  /** Tells whether some host said that nothing listens. */
  public boolean wasRefused() {
    return refused;
  }

  public boolean hasTimedOut() {
    return timedOut;
  }

  /** Lists each address that has failed, and how. */
  public String problems() {
    return String.join("; ", problems);
  }

  private Optional<SocketChannel> race(Selector selector, Map<SocketChannel, Lead> dialing)
      throws IOException {
    Deque<Lead> waiting = new ArrayDeque<>(untried);
    long dueNanos = System.nanoTime();
    while (!Thread.currentThread().isInterrupted() && !(waiting.isEmpty() && dialing.isEmpty())) {
      boolean due = dialing.isEmpty() || dueNanos - System.nanoTime() <= 0;
      if (due && waiting.isEmpty()) {
        timedOut = true;
        dialing.values().forEach(lead -> giveUp(lead, "Connect timed out"));
        break;
      } else if (due) {
        dial(waiting.remove(), selector, dialing);
        dueNanos = System.nanoTime() + (waiting.isEmpty() ? CONNECT_LIMIT_NANOS : HEAD_START_NANOS);
      } else {
        selector.select(1 + NANOSECONDS.toMillis(Math.max(0, dueNanos - System.nanoTime())));
        selector.selectedKeys().clear();
      }
      for (SocketChannel socket : List.copyOf(dialing.keySet())) {
        try {
          if (socket.finishConnect()) {
            return Optional.of(socket);
          }
        } catch (IOException e) {
          giveUp(requireNonNull(dialing.remove(socket)), socket, e);
        }
      }
    }
    return Optional.empty();
  }

  private void dial(Lead lead, Selector selector, Map<SocketChannel, Lead> dialing)
      throws IOException {
    SocketChannel socket = SocketChannel.open();
    try {
      socket.configureBlocking(false).register(selector, SelectionKey.OP_CONNECT);
      socket.connect(lead.address());
      dialing.put(socket, lead);
    } catch (IOException | UnsupportedAddressTypeException e) {
      giveUp(lead, socket, e);
    }
  }

  private void giveUp(Lead lead, SocketChannel socket, Exception cause) {
    close(socket);
    refused |= cause instanceof ConnectException;
    giveUp(lead, requireNonNullElse(cause.getMessage(), "this JVM has no IPv6"));
  }

  private void giveUp(Lead lead, String problem) {
    untried.remove(lead);
    reject(lead, problem);
  }

  private static void close(SocketChannel socket) {
    try {
      socket.close();
    } catch (IOException e) {
      // Nothing was sent, so nothing is lost.
    }
  }
}
