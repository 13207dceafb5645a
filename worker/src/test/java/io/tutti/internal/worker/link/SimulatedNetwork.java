package io.tutti.internal.worker.link;

import io.tutti.internal.worker.link.shm.LinkFiles;
import io.tutti.internal.worker.link.shm.RingTransport;
import io.tutti.internal.worker.link.tcp.SocketTransport;
import io.tutti.internal.worker.link.transport.Transport;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;

/**
 * Connects workers' real transports, with no socket or thread. Dials and bytes arrive late and in
 * pieces, as a seeded generator decides. Workers that share memory get real rings and trays.
 */
public final class SimulatedNetwork implements AutoCloseable {
  private static final double PROMPT_SHARE = 0.7;
  private static final int CHATTER_BYTES = 256;

  private record Dial(Host from, Link link) {}

  private record Way(Host from, Host to, SimulatedWire wire) {}

  private final RandomGenerator random;
  private final List<Host> hosts = new ArrayList<>();
  private final List<Dial> dials = new ArrayList<>();
  private final List<Way> ways = new ArrayList<>();

  public SimulatedNetwork(RandomGenerator random) {
    this.random = random;
  }

  public Host add(LinkSettings settings) {
    hosts.add(new Host(settings));
    return hosts.getLast();
  }

  /** Moves some of what is under way, and returns whether that was more than heartbeats. */
  public boolean step() {
    return move(false);
  }

  /** As {@link #step}, but moves all that can move. */
  public boolean flush() {
    return move(true);
  }

  private boolean move(boolean all) {
    boolean moved = false;
    for (Dial dial : List.copyOf(dials)) {
      if ((all || random.nextDouble() < PROMPT_SHARE) && settle(dial)) {
        dials.remove(dial);
        moved = true;
      }
    }
    for (Way way : ways) {
      if (!way.from.cutOff && !way.to.cutOff && (all || random.nextDouble() < PROMPT_SHARE)) {
        moved |=
            way.wire.carry(all ? Integer.MAX_VALUE : 1 << random.nextInt(3, 24)) > CHATTER_BYTES;
      }
    }
    return moved;
  }

  private boolean settle(Dial dial) {
    Host from = dial.from;
    Host to = host(dial.link.peerId());
    if (!dial.link.isConnecting()) {
      return true;
    } else if (from.paused || from.cutOff || to.cutOff) {
      return false;
    } else if (from.dead || to.dead) {
      from.listener.unreachable(dial.link, "cannot be reached");
      return true;
    } else if (to.paused) {
      return false;
    }
    connect(from, to);
    return true;
  }

  private Host host(long id) {
    return hosts.stream().filter(host -> host.id() == id).findAny().orElseThrow();
  }

  private void connect(Host from, Host to) {
    boolean shared = !from.settings.tcpOnly() && !to.settings.tcpOnly();
    SimulatedWire wire = new SimulatedWire(shared ? 1 << 10 : 1 << random.nextInt(11, 17));
    SimulatedWire otherEnd = wire.connect();
    ways.add(new Way(from, to, wire));
    ways.add(new Way(to, from, otherEnd));
    LinkFiles fromFiles = shared ? LinkFiles.create(from.settings.folder(), from.id()) : null;
    LinkFiles toFiles = shared ? LinkFiles.create(to.settings.folder(), to.id()) : null;
    if (shared) {
      fromFiles.mapPeer(to.id(), toFiles.ring().id(), to.id());
      toFiles.mapPeer(from.id(), fromFiles.ring().id(), from.id());
      fromFiles.agree(true);
      toFiles.agree(true);
    }
    var outward = new Connection(to.id(), "", transport(wire, fromFiles));
    var inward = new Connection(from.id(), "", transport(otherEnd, toFiles));
    from.listener.connected(outward);
    to.listener.connected(inward);
  }

  private static Transport transport(SimulatedWire wire, LinkFiles files) {
    return files == null ? new SimulatedLender(wire) : new RingTransport(files, wire);
  }

  @Override
  public void close() {
    try {
      for (Way way : ways) {
        way.wire.endLoans();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** One worker's place in the network. */
  public final class Host implements Connector {
    /** Its process does not run, though its kernel still takes bytes. */
    public boolean paused;

    /** Nothing reaches it or leaves it, and nobody is told. */
    public boolean cutOff;

    private final LinkSettings settings;
    private Listener listener;
    private boolean dead;

    private Host(LinkSettings settings) {
      this.settings = settings;
    }

    private long id() {
      return settings.workerId();
    }

    /** Stands in for the selector, which knows nothing of these wires. */
    public void markReadable(Links links) {
      for (Host host : hosts) {
        Link link = links.existing(host.id());
        if (link != null) {
          link.socketReadable = true;
        }
      }
    }

    /** Breaks its connections at both ends. New ones can be made. */
    public void breakLinks() {
      ways.stream().filter(way -> equals(way.from) || equals(way.to)).forEach(w -> w.wire.cut());
    }

    public void die() {
      dead = true;
      breakLinks();
    }

    public boolean isDead() {
      return dead;
    }

    /** Connects a peer whose bytes the test writes itself. */
    public ScriptedPeer admit(long peerId) {
      SimulatedWire wire = new SimulatedWire(1 << 16);
      SimulatedWire otherEnd = wire.connect();
      listener.connected(new Connection(peerId, "", new SocketTransport(otherEnd)));
      return new ScriptedPeer(wire, otherEnd);
    }

    @Override
    public Transport loopback() {
      return RingTransport.loopback();
    }

    @Override
    public void start(Listener outcomes) {
      listener = outcomes;
    }

    @Override
    public void dial(Link link, List<String> addresses) {
      dials.add(new Dial(this, link));
    }

    @Override
    public void release(long peerId) {}

    @Override
    public void close() {}
  }
}
