package io.tutti.internal.client.join;

import io.tutti.internal.client.control.Timeouts;
import io.tutti.internal.client.session.RankSession.Identity;
import io.tutti.internal.proto.LaunchMark;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Units;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/**
 * Who a process is and where it meets the others: the program's choices, then the environment's.
 *
 * @param namesake the host after which the job is yet to be named, by {@link JobNaming}
 * @param timeout for joining, and then for each call on the world group
 * @param contactTimeout how long a standalone coordinator may take to appear
 */
record JoinSettings(
    Identity identity,
    Optional<MasterHost> namesake,
    Meeting meeting,
    Duration timeout,
    Duration contactTimeout) {
  static final String LOOPBACK = "127.0.0.1";

  /** A mistyped address should not take ten minutes to show, unless the user asked to wait. */
  private static final Duration DEFAULT_CONTACT_TIMEOUT = Duration.ofSeconds(30);

  private static final int MAX_PORT = 65_535;

  /** A process's rank among so many, and whether they are known to share its host. */
  private record Place(int rank, int size, boolean oneHost) {}

  /** Where the job's coordinator is. */
  sealed interface Meeting {}

  /** It runs on its own. */
  record Service(HostPort address, boolean embeddedWorker) implements Meeting {}

  /** Rank 0 embeds it at an address that all ranks know. */
  record Master(HostPort address) implements Meeting {}

  /**
   * Rank 0 embeds it and publishes the address.
   *
   * @param host where it listens, if that is already decided
   */
  record Published(RendezvousPoint rendezvous, Optional<String> host, int port)
      implements Meeting {}

  /** Throws an {@code IllegalArgumentException} that names the variable, if one is wrong. */
  static JoinSettings resolve(JoinOverrides options, Environment environment) {
    Optional<KnownLauncher> launcher = KnownLauncher.detect(environment);
    Place place = place(options, environment, launcher);
    Meeting meeting = meeting(options, environment, place.size(), place.oneHost());
    Optional<Duration> timeout =
        options
            .timeout()
            .or(
                () ->
                    environment.parse(
                        "TUTTI_TIMEOUT", text -> Timeouts.checked(Units.parseDuration(text))));
    LaunchIdentity launch =
        new LaunchIdentity(environment, launcher, place.rank(), place.size(), place.oneHost());
    boolean needsHostInName =
        meeting instanceof Service
            && place.size() > 1
            && launch.isKnownByPortAlone()
            && chosenName(options, environment).isEmpty()
            && launcher.flatMap(it -> it.job(environment)).isEmpty();
    return new JoinSettings(
        identity(options, environment, launcher, launch, place, meeting),
        needsHostInName ? MasterHost.of(environment) : Optional.empty(),
        meeting,
        timeout.orElse(Timeouts.DEFAULT),
        timeout.orElse(DEFAULT_CONTACT_TIMEOUT));
  }

  private static Place place(
      JoinOverrides options, Environment environment, Optional<KnownLauncher> launcher) {
    KnownLauncher names = launcher.orElse(KnownLauncher.TORCHRUN);
    String rankVariable = names.rankVariable();
    String sizeVariable = names.sizeVariable(environment);
    Optional<Integer> givenRank =
        options.rank().or(() -> environment.integer(rankVariable, 0, Integer.MAX_VALUE));
    Optional<Integer> givenSize =
        options.size().or(() -> environment.integer(sizeVariable, 1, Integer.MAX_VALUE));
    String rankSource = options.rank().isPresent() ? "JoinOptions.rank" : rankVariable;
    String sizeSource = options.size().isPresent() ? "JoinOptions.size" : sizeVariable;
    if (givenRank.isPresent() != givenSize.isPresent()) {
      throw givenRank.isPresent()
          ? halfSet(rankSource, sizeVariable + " (or JoinOptions.size)")
          : halfSet(sizeSource, rankVariable + " (or JoinOptions.rank)");
    }
    int rank = givenRank.orElse(0);
    int size = givenSize.orElse(1);
    if (rank >= size) {
      throw new IllegalArgumentException(
          "%s is %s, but %s is %s, so the ranks are 0 to %s"
              .formatted(rankSource, rank, sizeSource, size, size - 1));
    }
    if (options.size().isEmpty()) {
      Optional<Integer> worldSize =
          environment.integer(KnownLauncher.WORLD_SIZE, 1, Integer.MAX_VALUE);
      if (worldSize.orElse(size) != size) {
        throw new IllegalArgumentException(
            "WORLD_SIZE is %s, but %s is %s: unset WORLD_SIZE, or set RANK too"
                .formatted(worldSize.orElseThrow(), sizeVariable, size));
      } else if (size == 1) {
        Solitude.check(environment, launcher);
      }
    }
    boolean oneHost =
        size == 1 || launcher.flatMap(it -> it.localSize(environment)).orElse(0) == size;
    return new Place(rank, size, oneHost);
  }

  private static Identity identity(
      JoinOverrides options,
      Environment environment,
      Optional<KnownLauncher> launcher,
      LaunchIdentity launch,
      Place place,
      Meeting meeting) {
    Optional<String> chosenName = chosenName(options, environment);
    Optional<String> name = chosenName.or(() -> launcher.flatMap(it -> it.job(environment)));
    Optional<Integer> chosenAttempt =
        options.attempt().or(() -> environment.integer("TUTTI_ATTEMPT", 0, Integer.MAX_VALUE));
    int attempt = chosenAttempt.or(() -> launcher.flatMap(it -> it.attempt(environment))).orElse(0);

    List<LaunchMark> marks = new ArrayList<>();
    // A program that numbers and names its ranks is their launcher, whatever started its JVMs.
    if (options.rank().isEmpty() || chosenName.isEmpty()) {
      marks.addAll(launch.marks());
      // Only then must MASTER_ADDR be true, though no rank connects to it.
      boolean reliedOn =
          KnownLauncher.TORCHRUN.isRunning(environment)
              || (name.isEmpty() && meeting instanceof Service);
      if (reliedOn && !(meeting instanceof Master) && place.size() > 1) {
        MasterHost.of(environment).ifPresent(host -> marks.addAll(host.marks(place.rank())));
      }
    }
    String job = name.orElseGet(() -> nameFor(launch, place.size(), meeting));
    boolean replacement =
        options
            .replacement()
            .or(() -> environment.parse("TUTTI_REPLACEMENT", JoinSettings::isReplacement))
            // `tutti run` knows that no rank has joined, so there is no place to take over.
            .filter(told -> !environment.has("TUTTI_LAUNCH_NOT_BEGUN"))
            .orElse(false);
    if (replacement && place.rank() == 0 && !(meeting instanceof Service)) {
      throw new IllegalArgumentException(
          "rank 0 cannot be replaced (TUTTI_REPLACEMENT), since the coordinator that it embeds has ended with it: run the job on a coordinator that stands alone (TUTTI_COORDINATOR)");
    }
    return new Identity(
        job,
        attempt,
        place.size(),
        place.rank(),
        0,
        List.copyOf(marks),
        chosenAttempt.isPresent(),
        replacement);
  }

  private static Optional<String> chosenName(JoinOverrides options, Environment environment) {
    return options.job().or(() -> environment.text("TUTTI_JOB"));
  }

  private static String nameFor(LaunchIdentity launch, int size, Meeting meeting) {
    if (size == 1) {
      // A job of one meets nobody, so it need not clash with others that have no name either.
      return "solo-" + Long.toHexString(Protocol.randomId());
    } else if (meeting instanceof Service service) {
      return launch
          .name()
          .orElseThrow(
              () ->
                  new IllegalArgumentException(
                      ("nothing tells this job's %s ranks from another's on the coordinator at %s:"
                              + " set TUTTI_JOB (or JoinOptions.job) on each, to a name for this run")
                          .formatted(size, service.address())));
    }
    return "default";
  }

  private static Meeting meeting(
      JoinOverrides options, Environment environment, int size, boolean oneHost) {
    Optional<HostPort> service = options.coordinator();
    if (service.isEmpty() && options.rendezvous().isEmpty()) {
      service = environment.parse("TUTTI_COORDINATOR", HostPort::parse);
    }
    if (service.isPresent()) {
      boolean embedded = environment.parse("TUTTI_WORKER", JoinSettings::isEmbedded).orElse(false);
      return new Service(service.get(), embedded);
    }
    Optional<String> host =
        environment
            .parse("MASTER_ADDR", text -> new HostPort(text.replaceFirst("/+$", ""), 0))
            // Launchers give the host's public name even then, and listening there needs a token.
            .map(
                address ->
                    oneHost && !staysOnLoopback(address, environment) ? LOOPBACK : address.host());
    Optional<Integer> ownPort = environment.integer("TUTTI_PORT", 1, MAX_PORT);
    Optional<RendezvousPoint> rendezvous =
        options
            .rendezvous()
            .or(() -> environment.parse("TUTTI_RENDEZVOUS", RendezvousPoint::parse));
    if (rendezvous.isPresent()) {
      Optional<String> listen = host.or(() -> oneHost ? Optional.of(LOOPBACK) : Optional.empty());
      return new Published(rendezvous.get(), listen, ownPort.orElse(0));
    }
    Optional<Integer> port = ownPort.or(() -> masterPort(environment));
    if (host.isPresent() && port.isPresent()) {
      return new Master(new HostPort(host.get(), port.get()));
    } else if (host.isPresent()) {
      throw halfSet("MASTER_ADDR", "MASTER_PORT");
    } else if (environment.has("MASTER_PORT")) {
      throw halfSet("MASTER_PORT", "MASTER_ADDR");
    } else if (size > 1) {
      throw new IllegalArgumentException(
          "the job's "
              + size
              + " ranks have nowhere to meet: set TUTTI_COORDINATOR, or MASTER_ADDR and"
              + " MASTER_PORT, or TUTTI_RENDEZVOUS");
    }
    return new Master(new HostPort(LOOPBACK, port.orElse(0)));
  }

  /** A host's own name would be served on every interface, but a certificate may need that name. */
  private static boolean staysOnLoopback(HostPort master, Environment environment) {
    return master.isLoopback() && (!master.isPublicName() || environment.has("TUTTI_TLS_CERT"));
  }

  private static Optional<Integer> masterPort(Environment environment) {
    boolean heldByAgent =
        environment.text("TORCHELASTIC_USE_AGENT_STORE").orElse("").equalsIgnoreCase("true");
    int step = heldByAgent ? 1 : 0;
    return environment.integer("MASTER_PORT", 1, MAX_PORT - step).map(port -> port + step);
  }

  /** A number is a launcher's count of the rank's failures, as Kubernetes gives it. */
  private static boolean isReplacement(String text) {
    if (!text.matches("(?i)true|false|\\d+")) {
      throw new IllegalArgumentException(
          "\"" + text + "\" is neither true, false nor a count of failures");
    }
    return !text.matches("(?i)false|0+");
  }

  private static boolean isEmbedded(String worker) {
    return switch (worker.toLowerCase(Locale.ROOT)) {
      case "embedded" -> true;
      case "daemon" -> false;
      default ->
          throw new IllegalArgumentException("\"" + worker + "\" is neither daemon nor embedded");
    };
  }

  private static IllegalArgumentException halfSet(String present, String missing) {
    return new IllegalArgumentException(present + " is set, but " + missing + " is not");
  }
}
