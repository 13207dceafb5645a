package io.tutti.internal.worker.link.connect;

import static java.util.Objects.requireNonNullElse;

import com.google.common.base.Throwables;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Refusal;
import io.tutti.internal.rpc.Shortlist;
import io.tutti.internal.worker.link.Connection;
import io.tutti.internal.worker.link.Connector.Listener;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.link.transport.Sockets;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** The tries at one link, at each address that the peer offers. */
final class Dialing {
  /**
   * A hang-up may mean a rejected certificate, or only that the handshake was slow. So a few are
   * retried.
   */
  private static final int MOST_HANG_UPS = 5;

  private final LinkSettings settings;
  private final Link link;
  private final List<String> addresses;
  private final Listener listener;
  private int hangUps;

  Dialing(LinkSettings settings, Link link, List<String> addresses, Listener listener) {
    this.settings = settings;
    this.link = link;
    this.addresses = addresses;
    this.listener = listener;
  }

  /** Returns whether the link is up. Ends it if no address leaves any hope. */
  boolean tryAll() {
    Shortlist shortlist;
    try {
      shortlist = new Shortlist(addresses.stream().map(HostPort::parse).toList());
    } catch (IllegalArgumentException e) {
      listener.unreachable(link, "cannot be reached: " + e.getMessage());
      return false;
    }
    Refusal refusal = null;
    boolean mayPass = false;
    boolean hungUp = false;
    for (Shortlist.Answer answer : shortlist.answers()) {
      try {
        return shakeHands(answer);
      } catch (Refusal e) {
        refusal = e;
        shortlist.reject(answer.lead(), "it " + e.getMessage());
      } catch (IOException | RuntimeException e) {
        mayPass = true;
        hungUp |= e instanceof Conversation.HangUp;
        shortlist.reject(
            answer.lead(),
            requireNonNullElse(Throwables.getRootCause(e).getMessage(), "it hung up"));
      }
    }
    link.noteDialProblem(shortlist.problems());
    if (hungUp && ++hangUps == MOST_HANG_UPS) {
      listener.unreachable(
          link,
          "failed the handshake at "
              + shortlist.problems()
              + "; check TUTTI_TOKEN, and any TUTTI_TLS_CERT and TUTTI_TLS_CA, on both");
    } else if (!mayPass
        && !shortlist.hasTimedOut()
        && (refusal != null || shortlist.wasRefused())) {
      listener.unreachable(
          link,
          refusal != null && addresses.size() == 1
              ? String.valueOf(refusal.getMessage())
              : "cannot be reached at " + shortlist.problems());
    }
    return false;
  }

  private boolean shakeHands(Shortlist.Answer answer) throws IOException {
    Connection connection = null;
    try {
      // Something that accepts and stays silent must not hide the other addresses.
      Duration patience =
          addresses.size() > 1 ? Handshake.STRANGER_LIMIT : settings.liveness().get();
      connection =
          Handshake.dial(settings, answer.socket(), answer.lead().name(), link.peerId(), patience);
    } finally {
      if (connection == null) {
        Sockets.close(answer.socket());
      }
    }
    if (connection != null) {
      listener.connected(connection);
    }
    return connection != null;
  }
}
