package io.tutti.internal.client.join;

import com.google.common.collect.Comparators;
import io.tutti.TuttiException;
import io.tutti.internal.client.control.Cleanup;
import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.client.control.Timeouts;
import io.tutti.internal.client.join.JoinSettings.Master;
import io.tutti.internal.client.join.JoinSettings.Published;
import io.tutti.internal.client.join.JoinSettings.Service;
import io.tutti.internal.client.session.Aftermath;
import io.tutti.internal.client.session.GroupSession;
import io.tutti.internal.client.session.RankSession;
import io.tutti.internal.client.session.RankSession.Identity;
import io.tutti.internal.proto.PlaceRequest;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.remote.RemoteWorker;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.rpc.Interfaces;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.spi.Embedding;
import io.tutti.internal.spi.WorkerBackend;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Brings one rank into its job, starting whichever services it must embed. */
public final class Joiner {
  private static final Logger logger = LoggerFactory.getLogger(Joiner.class);
  private static final Duration RETRY_PAUSE = Duration.ofMillis(250);

  /** A rank's world group, and the timeout of its calls. */
  public record Joined(GroupSession world, Duration timeout) {}

  private final Environment environment;
  private final JoinSettings settings;
  private final Security security;
  private final RankSession.Preferences preferences;
  private final long deadlineNanos;
  private final boolean closeWaits;
  private final Cleanup services = new Cleanup();
  private Identity identity;
  private boolean joined;

  private Joiner(JoinOverrides options, Environment environment, boolean closeWaits) {
    this.closeWaits = closeWaits;
    this.environment = environment;
    this.settings = JoinSettings.resolve(options, environment);
    this.identity = settings.identity();
    this.security = environment.security();
    this.preferences = environment.preferences();
    this.deadlineNanos = System.nanoTime() + settings.timeout().toNanos();
  }

  /** Returns once every rank has joined. A failure leaves nothing running. */
  public static Joined join(JoinOverrides options, Map<String, String> variables) {
    return join(options, variables, true);
  }

  /**
   * As the other.
   *
   * @param closeWaits whether rank 0's close waits for the other ranks to be done with the
   *     coordinator that it embeds. Otherwise only the JVM's end does.
   */
  public static Joined join(
      JoinOverrides options, Map<String, String> variables, boolean closeWaits) {
    Aftermath.callOff();
    Joiner joiner = new Joiner(options, new Environment(variables), closeWaits);
    try (Cleanup started = joiner.services) {
      GroupSession world = joiner.meet();
      joiner.joined = true;
      started.add(Departure.arrange(world::close, world.owner()::reportCrash));
      world.owner().own(started.transfer());
      return new Joined(world, joiner.settings.timeout());
    }
  }

  private GroupSession meet() {
    if (settings.meeting() instanceof Service service) {
      return joinService(service);
    }
    Embedding embedding = Embeddings.load();
    RankZeroSearch search =
        new RankZeroSearch(identity, security, environment.text(Interfaces.VARIABLE));
    if (identity.rank() != 0) {
      CoordinatorClient coordinator = search.await(settings.meeting(), remaining());
      services.add(coordinator::close);
      return enter(coordinator, embedWorker(embedding, coordinator));
    }
    if (settings.meeting() instanceof Published published) {
      return publish(embedding, published, search);
    }
    CoordinatorClient coordinator =
        embedCoordinator(
            embedding,
            RankZeroAddresses.known(
                ((Master) settings.meeting()).address(), environment, security));
    return enter(coordinator, embedWorker(embedding, coordinator));
  }

  private GroupSession joinService(Service service) {
    CoordinatorClient coordinator = new CoordinatorClient(service.address(), security, false);
    services.add(coordinator::close);
    if (settings.namesake().isPresent()) {
      identity =
          new JobNaming(identity, settings.namesake().get())
              .settle(coordinator, settings.contactTimeout(), remaining());
    }
    if (service.embeddedWorker()) {
      Embedding embedding = Embeddings.load();
      coordinator.reach(settings.contactTimeout());
      return enter(coordinator, embedWorker(embedding, coordinator));
    }
    PlaceRequest.Builder request =
        PlaceRequest.newBuilder()
            .setJob(identity.job())
            .setSize(identity.size())
            .setRank(identity.rank())
            .setReplacement(identity.replacement())
            .setHostId(Hosts.id());
    KnownLauncher.detect(environment)
        .flatMap(launcher -> launcher.localRank(environment, identity.rank()))
        .ifPresent(request::setLocalRank);
    // A replacement's survivors wait as long, and its daemon or coordinator may be restarting.
    Duration patience = identity.replacement() ? remaining() : settings.contactTimeout();
    WorkerInfo daemon = coordinator.place(request.build(), patience).get(0);
    WorkerBackend worker = RemoteWorker.connect(daemon, security);
    services.add(worker::close);
    return enter(coordinator, worker);
  }

  private GroupSession publish(Embedding embedding, Published meeting, RankZeroSearch search) {
    persist(() -> search.refuseSecondRankZero(meeting.rendezvous()));
    RankZeroAddresses addresses = RankZeroAddresses.published(meeting, environment, security);
    CoordinatorClient coordinator = embedCoordinator(embedding, addresses);
    WorkerBackend worker = embedWorker(embedding, coordinator);
    String note =
        RankZeroSearch.note(addresses.dialedAt(coordinator.address().port()), worker.info());
    persist(() -> meeting.rendezvous().write(identity.job(), note));
    services.add(
        () -> {
          try {
            meeting.rendezvous().remove(identity.job(), note);
          } catch (TuttiException e) {
            logger.debug("a harmless note stays behind", e);
          }
        });
    return enter(coordinator, worker);
  }

  /** Repeats a step while the rendezvous is away, until the deadline. */
  private void persist(Runnable step) {
    for (boolean warned = false; ; warned = true) {
      try {
        step.run();
        return;
      } catch (RendezvousPoint.Away e) {
        if (remaining().compareTo(RETRY_PAUSE) < 0 || Thread.currentThread().isInterrupted()) {
          throw new TuttiException(String.valueOf(e.getMessage()), e);
        }
        if (!warned) {
          logger.warn("{}; trying again until TUTTI_TIMEOUT", e.getMessage());
        }
        LockSupport.parkNanos(RETRY_PAUSE.toNanos());
      }
    }
  }

  private GroupSession enter(CoordinatorClient coordinator, WorkerBackend worker) {
    return new RankSession(identity, coordinator, worker, preferences).join(remaining());
  }

  private CoordinatorClient embedCoordinator(Embedding embedding, RankZeroAddresses addresses) {
    Embedding.Coordinator server = startCoordinator(embedding, addresses.listen());
    services.add(() -> stop(server));
    CoordinatorClient coordinator =
        new CoordinatorClient(addresses.dialedAt(server.address().port()).get(0), security, true);
    services.add(coordinator::close);
    return coordinator;
  }

  private Embedding.Coordinator startCoordinator(Embedding embedding, HostPort listen) {
    try {
      return embedding.startCoordinator(listen, environment.variables());
    } catch (FailureException e) {
      if (e.getCause() instanceof IOException && listen.port() != 0) {
        throw new TuttiException(
            "rank 0 of job \"%s\": %s, or check that rank 0 is not claimed twice (RANK)"
                .formatted(identity.job(), e.getMessage()),
            e.getCause());
      }
      throw e;
    }
  }

  private void stop(Embedding.Coordinator server) {
    if (joined) {
      Duration limit = Comparators.max(settings.timeout(), Timeouts.DEFAULT);
      Retirement.stopWhenIdle(server, identity.job(), closeWaits ? limit : Duration.ZERO);
    } else {
      server.close();
    }
  }

  private WorkerBackend embedWorker(Embedding embedding, CoordinatorClient coordinator) {
    String name = "embedded-%s-%08x".formatted(identity.rank(), (int) Protocol.randomId());
    WorkerBackend worker =
        embedding.startWorker(name, coordinator.address(), environment.variables());
    services.add(worker::close);
    return worker;
  }

  private Duration remaining() {
    return Duration.ofNanos(Math.max(1, deadlineNanos - System.nanoTime()));
  }
}
