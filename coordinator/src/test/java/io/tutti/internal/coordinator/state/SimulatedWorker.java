package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Requests.daemon;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.HashBasedTable;
import com.google.common.collect.Table;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.proto.WorkerReport;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A worker's side of the Attend protocol. It may lose its stream, freeze or die. */
final class SimulatedWorker {
  /** One Attend call. */
  private final class Session implements WorkerStream {
    final SimulatedWorld.Connection connection = world.connect(this::end);

    @Override
    public void send(WorkerNotice notice) {
      connection.down(
          () -> {
            if (session == this) {
              notice.getAcknowledgedList().forEach(departures::remove);
              notice
                  .getFailuresList()
                  .forEach(news -> heardFailed.row(news.getAttemptId()).putAll(news.getLivesMap()));
            }
          });
    }

    @Override
    public void close(RuntimeException cause) {
      assertThat(cause).isInstanceOf(RetryException.class);
      connection.down(this::end);
    }

    void end() {
      if (session == this) {
        session = null;
        connection.up(coordinator -> coordinator.disconnected(this));
      }
    }
  }

  final WorkerInfo info;

  /** The latest life that has failed, by attempt and world rank. */
  final Table<Long, Integer, Integer> heardFailed = HashBasedTable.create();

  final List<Runnable> onDeath = new ArrayList<>();
  boolean dead;
  private final SimulatedWorld world;
  private final List<Long> rankIds = new ArrayList<>();
  private final Map<Long, WorkerReport.Departure> departures = new LinkedHashMap<>();
  private Session session;

  SimulatedWorker(SimulatedWorld world, int number) {
    this.world = world;
    info = daemon(number + 1, "worker " + number);
    beat();
  }

  void attach(long rankId) {
    rankIds.add(rankId);
  }

  void detach(long rankId, String failure) {
    rankIds.remove(rankId);
    departures.put(
        rankId, WorkerReport.Departure.newBuilder().setRankId(rankId).setFailure(failure).build());
  }

  private void beat() {
    dead = world.fault("worker killed", 0.004);
    if (dead) {
      onDeath.forEach(Runnable::run);
    }
    if (session != null && (dead || world.fault("stream broken", 0.03))) {
      session.end();
    } else if (!dead) {
      report();
    }
    if (!dead) {
      world.after(
          world.fault("worker frozen", 0.01) ? world.random.nextInt(4000) : 200, this::beat);
    }
  }

  private void report() {
    WorkerReport.Builder report = WorkerReport.newBuilder().addAllDepartures(departures.values());
    if (session == null) {
      session = new Session();
      report.mergeFrom(Requests.registration(info, rankIds));
    }
    Session current = session;
    current.connection.up(coordinator -> coordinator.report(current, report.build()));
  }
}
