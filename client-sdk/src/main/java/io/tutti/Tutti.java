package io.tutti;

import static io.tutti.Arguments.atLeast;
import static io.tutti.Arguments.given;

import io.tutti.internal.client.join.Joiner;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.spi.Failures;
import java.util.function.Supplier;

/**
 * The ways in. With one process for each rank, under {@code tutti run} or another launcher:
 *
 * <pre>{@code
 * try (Group world = Tutti.init()) {
 *   world.allReduce(gradients, ReduceOp.AVG);
 * }
 * }</pre>
 *
 * <p>With one program that drives all ranks:
 *
 * <pre>{@code
 * try (Cluster cluster = Tutti.connect("127.0.0.1:29400");
 *     Job job = cluster.createJob("demo", 4)) {
 *   job.run(world -> world.barrier());
 * }
 * }</pre>
 *
 * <p>The cluster's secret is {@code TUTTI_TOKEN}, or else the user's own, which all that user's
 * processes on a host share. Whatever embeds a worker or a coordinator needs Java 25 and the server
 * jars, and throws {@link TuttiException} without them.
 */
public final class Tutti {
  private Tutti() {}

  /**
   * Connects to a running coordinator, whose worker daemons will host the ranks.
   *
   * @param hostAndPort such as {@code 127.0.0.1:29400} or {@code [::1]:29400}
   * @throws TuttiException if nothing answers within a few seconds, or the token is refused
   */
  public static Cluster connect(String hostAndPort) {
    HostPort address = HostPort.parse(given(hostAndPort, "the coordinator's address"));
    return translating(() -> Cluster.connect(address, System.getenv()));
  }

  /** Starts a coordinator and this many workers inside this JVM, until the cluster is closed. */
  public static Cluster local(int workers) {
    atLeast(1, workers, "the number of workers");
    return translating(() -> Cluster.embed(workers, System.getenv()));
  }

  /** Joins a job as the environment describes. See {@link #init(JoinOptions)}. */
  public static Group init() {
    return init(JoinOptions.builder().build());
  }

  /**
   * Joins a job as one of its ranks, and returns the world group once all have joined. Ranks may
   * start in any order, and several may share a JVM. Closing the group leaves the job, and so does
   * a normal exit of the JVM.
   *
   * <p>What the options leave open comes from the environment. The rank and size are {@code RANK}
   * and {@code WORLD_SIZE}, or else those of an MPI launcher, Flux, Slurm or a Kubernetes indexed
   * Job; with no sign of any launcher this is rank 0 of 1. Ranks of different launches never form
   * one job. The ranks meet through the first of these that is set:
   *
   * <ul>
   *   <li>{@code TUTTI_COORDINATOR}: a running coordinator. The rank lives on a worker daemon, of
   *       this host if there is one, or with {@code TUTTI_WORKER=embedded} in this JVM. Unless its
   *       launcher identifies it, a job of several ranks needs a name.
   *   <li>{@code TUTTI_RENDEZVOUS}: rank 0 embeds the coordinator, and publishes its address in a
   *       shared folder or in Redis. Each rank embeds its worker.
   *   <li>{@code MASTER_ADDR} and {@code MASTER_PORT}: the same, at that address. Under torchrun,
   *       whose agent holds that port, the next one is used; {@code TUTTI_PORT} overrides it.
   * </ul>
   *
   * <p>An embedded coordinator serves until the last rank has left, and rank 0's {@code close}
   * waits for that. If rank 0 dies, the others cannot {@link Group#shrink} or {@link
   * Group#restore}.
   *
   * <p>With {@code TUTTI_REPLACEMENT=true} this process takes the place of a dead rank in a running
   * job. It returns when the survivors call {@code restore}, with the group that they get.
   *
   * @throws IllegalArgumentException naming a variable that is wrong, missing, or at odds with
   *     another
   * @throws OperationTimeoutException if some rank does not join in time
   */
  public static Group init(JoinOptions options) {
    given(options, "options");
    Joiner.Joined joined = translating(() -> Joiner.join(options.overrides(), System.getenv()));
    return new Group(joined.world(), joined.timeout());
  }

  /** Services that are starting up throw the protocol's failures, which users never see. */
  private static <T> T translating(Supplier<T> start) {
    try {
      return start.get();
    } catch (FailureException e) {
      RuntimeException translated = Failures.toException(e.failure());
      translated.initCause(e.getCause());
      throw translated;
    }
  }
}
