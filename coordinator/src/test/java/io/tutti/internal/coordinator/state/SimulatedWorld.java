package io.tutti.internal.coordinator.state;

import com.google.common.collect.Multiset;
import com.google.common.collect.TreeMultiset;
import com.google.protobuf.ByteString;
import io.tutti.internal.coordinator.persistence.StateStorage;
import io.tutti.internal.coordinator.persistence.StorageException;
import io.tutti.internal.coordinator.persistence.StorageSpec;
import io.tutti.internal.coordinator.state.Rig.Outcome;
import io.tutti.internal.proto.ClusterStatus;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/**
 * Time, a network and a disk, all driven by one seed, round a real sequencer. Until the faults end
 * they delay, lose and repeat messages, fail writes, and kill the coordinator.
 */
final class SimulatedWorld {
  static final long LIVENESS_MILLIS = 2000;
  static final long FAULTS_END_MILLIS = 5000;

  private record Event(long atMillis, long order, Runnable action) {}

  /** Fails a commit now and then, before or after it has taken effect. */
  private final class FaultyStorage implements StateStorage {
    @Override
    public Map<String, ByteString> load() {
      return disk.load();
    }

    @Override
    public void commit(Map<String, Optional<ByteString>> changes) {
      boolean fails = !starting && fault("failed write", 0.005);
      if (!fails || random.nextBoolean()) {
        disk.commit(changes);
      }
      if (fails) {
        throw new StorageException("the disk failed");
      }
    }

    @Override
    public void close() {}
  }

  final Random random;
  final StateStorage disk = new StorageSpec.Memory().open();

  /** How often each fault and each outcome happened. */
  final Multiset<String> tally = TreeMultiset.create();

  private final Queue<Event> events =
      new PriorityQueue<>(
          Comparator.comparingLong(Event::atMillis).thenComparingLong(Event::order));
  private final List<Runnable> onCrash = new ArrayList<>();
  private final double faultiness;
  private Sequencer sequencer;
  private boolean starting;
  private long nowMillis;
  private long scheduled;
  private long trace;

  SimulatedWorld(long seed) {
    random = new Random(new SplittableRandom(seed).nextLong());
    faultiness = 2 * random.nextDouble();
    startCoordinator();
    tick();
  }

  long nowMillis() {
    return nowMillis;
  }

  /** Returns a digest of all that has happened, and when. */
  long trace() {
    return trace;
  }

  boolean fault(String name, double probability) {
    boolean strikes =
        nowMillis < FAULTS_END_MILLIS && random.nextDouble() < probability * faultiness;
    if (strikes) {
      note(name);
    }
    return strikes;
  }

  void note(String what) {
    tally.add(what);
    trace = (trace * 31 + nowMillis) * 31 + what.hashCode();
  }

  long delayMillis() {
    return random.nextInt(fault("long delay", 0.02) ? 400 : 20);
  }

  void after(long millis, Runnable action) {
    events.add(new Event(nowMillis + millis, scheduled++, action));
  }

  void runFor(long millis) {
    long end = nowMillis + millis;
    while (events.peek().atMillis() <= end) {
      Event event = events.remove();
      nowMillis = event.atMillis();
      event.action().run();
    }
  }

  /** Returns a way to the coordinator that runs now, after telling what to do if it is killed. */
  Connection connect(Runnable onBreak) {
    if (sequencer == null) {
      after(delayMillis(), onBreak);
    } else {
      onCrash.add(() -> after(delayMillis(), onBreak));
    }
    return new Connection(sequencer);
  }

  void onNextCrash(Runnable action) {
    onCrash.add(action);
  }

  /** Keeps the order of messages in each direction, and dies with its coordinator. */
  final class Connection {
    private final Sequencer peer;
    private long lastUpMillis;
    private long lastDownMillis;

    private Connection(Sequencer peer) {
      this.peer = peer;
    }

    void up(Consumer<Sequencer> message) {
      lastUpMillis = Math.max(lastUpMillis, nowMillis + delayMillis());
      after(
          lastUpMillis - nowMillis,
          () -> {
            if (peer != null && peer == sequencer) {
              message.accept(peer);
              // Otherwise it shares a write with later calls, or is lost in a crash.
              if (random.nextBoolean()) {
                peer.flush();
              }
            }
          });
    }

    void down(Runnable message) {
      lastDownMillis = Math.max(lastDownMillis, nowMillis + delayMillis());
      after(lastDownMillis - nowMillis, message);
    }
  }

  ClusterStatus status() {
    Outcome<ClusterStatus> status = new Outcome<>();
    sequencer.call((machine, reply) -> reply.send(machine.status()), status.reply);
    sequencer.flush();
    return status.value();
  }

  private void tick() {
    if (sequencer != null && fault("coordinator killed", 0.01)) {
      sequencer = null;
      onCrash.forEach(Runnable::run);
      onCrash.clear();
      after(random.nextInt(1000), this::startCoordinator);
    } else if (sequencer != null) {
      sequencer.flush();
    }
    after(50, this::tick);
  }

  private void startCoordinator() {
    starting = true;
    sequencer =
        new Sequencer(
            new FaultyStorage(),
            Limits.DEFAULT,
            LIVENESS_MILLIS,
            () -> random.nextLong() | 1,
            new Events(),
            () -> nowMillis,
            () -> Instant.ofEpochMilli(1 + nowMillis));
    starting = false;
  }
}
