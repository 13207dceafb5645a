package io.tutti.internal.remote;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.grpc.ManagedChannel;
import io.grpc.StatusRuntimeException;
import io.tutti.TuttiException;
import io.tutti.internal.proto.IdentifyRequest;
import io.tutti.internal.proto.WorkerGrpc;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.Channels;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.rpc.Shortlist;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.WorkerBackend;
import io.tutti.internal.wire.Pulse;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/** A client's connection to a worker daemon. */
public final class RemoteWorker implements WorkerBackend {
  private static final Duration ANSWER_LIMIT = Duration.ofSeconds(30);

  private final WorkerInfo info;
  private final ManagedChannel channel;
  private final boolean sameHost;
  private final Set<RemoteRank> ranks = ConcurrentHashMap.newKeySet();
  private final ScheduledExecutorService timer =
      Executors.newSingleThreadScheduledExecutor(
          new ThreadFactoryBuilder().setDaemon(true).setNameFormat("tutti-client-pulse").build());
  private boolean closed;

  private RemoteWorker(WorkerInfo info, ManagedChannel channel) {
    this.info = info;
    this.channel = channel;
    this.sameHost = info.getHostId().equals(Hosts.id());
  }

  /** Prepares a connection. A worker that cannot be reached may show only in {@link #attach}. */
  public static RemoteWorker connect(WorkerInfo info, Security security) {
    RemoteWorker worker =
        new RemoteWorker(
            info,
            info.getOtherGrpcAddressesCount() == 0
                ? Channels.open(HostPort.parse(info.getGrpcAddress()), security)
                : find(info, security));
    if (!worker.sameHost) {
      LoggerFactory.getLogger(RemoteWorker.class)
          .warn(
              "worker {} is on another host, so all of a rank's data is streamed to it through gRPC;"
                  + " for speed, run ranks on their workers' hosts, with the same /dev/shm",
              info.getName());
    }
    var unused =
        worker.timer.scheduleWithFixedDelay(
            worker::tick, Pulse.TICK_MILLIS, Pulse.TICK_MILLIS, MILLISECONDS);
    return worker;
  }

  /** Returns a channel to the first of a worker's addresses at which that very worker answers. */
  private static ManagedChannel find(WorkerInfo info, Security security) {
    Shortlist shortlist =
        new Shortlist(
            Stream.concat(
                    Stream.of(info.getGrpcAddress()), info.getOtherGrpcAddressesList().stream())
                .map(HostPort::parse)
                .toList());
    for (Shortlist.Lead lead : shortlist.leads()) {
      ManagedChannel channel = Channels.open(lead.name(), security);
      try {
        WorkerInfo found =
            WorkerGrpc.newBlockingStub(channel)
                .withDeadlineAfter(ANSWER_LIMIT)
                .identify(IdentifyRequest.getDefaultInstance());
        if (found.getId() == info.getId()) {
          return channel;
        }
        shortlist.reject(lead, "another worker, " + found.getName() + ", answers");
      } catch (StatusRuntimeException e) {
        shortlist.reject(lead, String.valueOf(e.getMessage()));
      }
      Channels.close(channel);
    }
    throw new TuttiException(
        "worker %s cannot be reached at %s".formatted(info.getName(), shortlist.problems()));
  }

  @Override
  public WorkerInfo info() {
    return info;
  }

  @Override
  public RankBackend attach(String job, int rank, long rankId) {
    RemoteRank remote = new RemoteRank(info, job, rank, sameHost);
    synchronized (this) {
      if (closed) {
        throw new IllegalStateException(
            "the connection to worker " + info.getName() + " is closed");
      }
      remote.stream().open(channel, rankId);
      ranks.add(remote);
    }
    remote.stream().awaitAttached();
    return remote;
  }

  private void tick() {
    ranks.removeIf(rank -> rank.stream().hasEnded());
    ranks.forEach(RemoteRank::tick);
  }

  @Override
  public void close() {
    synchronized (this) {
      if (closed) {
        return;
      }
      closed = true;
    }
    ranks.forEach(rank -> rank.fail("its client disconnected from worker " + info.getName()));
    timer.shutdownNow();
    Channels.close(channel);
  }
}
