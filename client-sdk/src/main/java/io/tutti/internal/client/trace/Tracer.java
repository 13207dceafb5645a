package io.tutti.internal.client.trace;

import static java.util.Comparator.comparingLong;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.tutti.TuttiException;
import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.client.trace.TraceFormat.Label;
import io.tutti.internal.client.trace.TraceFormat.Outcome;
import io.tutti.internal.client.trace.TraceFormat.Owner;
import io.tutti.internal.client.trace.TraceFormat.Role;
import io.tutti.internal.client.trace.TraceFormat.Sample;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.ReadClockRequest;
import io.tutti.internal.proto.ReadClockResponse;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.spi.GroupBackend;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/** Records one rank's calls, and now and then how its clock stands to the coordinator's. */
public final class Tracer implements AutoCloseable {
  private static final long SAMPLE_SECONDS = 30;
  private static final int TRIES_PER_SAMPLE = 8;
  private static final ScheduledExecutorService SAMPLER =
      Executors.newSingleThreadScheduledExecutor(
          new ThreadFactoryBuilder().setDaemon(true).setNameFormat("tutti-trace-clock").build());

  private final TraceWriter writer;
  private final CoordinatorClient coordinator;
  private final Future<?> sampling;

  /** Refuses a folder before the job forms, which its other ranks could not undo. */
  public static void checkFolder(Path folder) {
    try {
      Files.delete(Files.createTempFile(Files.createDirectories(folder), "tutti-", ".tmp"));
    } catch (IOException e) {
      throw cannotWrite(folder, e);
    }
  }

  /**
   * Starts the trace of a rank that has just entered this group of its job's full size. The others
   * count on that rank by now, so a full disk only leaves it untraced.
   */
  public static Optional<Tracer> start(
      Path folder, Membership world, int rank, CoordinatorClient coordinator) {
    int life = world.getMembers(rank).getLife();
    Owner owner =
        new Owner(
            world.getAttemptId(),
            rank,
            life,
            ProcessHandle.current().pid(),
            world.getJob(),
            Hosts.name(),
            Hosts.id());
    String name =
        "%016x-rank%s-life%s%s".formatted(owner.attemptId(), rank, life, TraceFormat.SUFFIX);
    try {
      return Optional.of(new Tracer(new TraceWriter(folder.resolve(name), owner), coordinator));
    } catch (IOException e) {
      LoggerFactory.getLogger(Tracer.class)
          .warn("rank {} goes untraced: {}", rank, cannotWrite(folder, e).getMessage());
      return Optional.empty();
    }
  }

  private Tracer(TraceWriter writer, CoordinatorClient coordinator) {
    this.writer = writer;
    this.coordinator = coordinator;
    sampleClock();
    sampling =
        SAMPLER.scheduleWithFixedDelay(this::sampleClock, SAMPLE_SECONDS, SAMPLE_SECONDS, SECONDS);
  }

  /** Returns a bound back end that records its calls. */
  public GroupBackend follow(GroupBackend backend, Membership group) {
    return new TracedGroup(backend, group, writer);
  }

  /** Records a call that waits at the coordinator. */
  public <T> T meet(Membership group, String name, Supplier<T> meeting) {
    Label label =
        new Label(
            group.getGroupId(),
            0,
            Label.NOBODY,
            Label.NOBODY,
            0,
            Role.MEETING,
            null,
            null,
            name,
            group.getName());
    long serial = writer.reserve(1);
    writer.begin(serial, label.encode(), 0, 1, System.nanoTime());
    Outcome outcome = Outcome.FAILED;
    try {
      T answer = meeting.get();
      outcome = Outcome.DONE;
      return answer;
    } finally {
      writer.end(serial, outcome, System.nanoTime());
    }
  }

  @Override
  public void close() {
    sampling.cancel(false);
    sampleClock();
  }

  /** Keeps the quickest of several readings, which has the least room for error. */
  private void sampleClock() {
    Stream.generate(this::readClock)
        .limit(TRIES_PER_SAMPLE)
        .takeWhile(Optional::isPresent)
        .flatMap(Optional::stream)
        .min(comparingLong(Sample::roundTripNanos))
        .ifPresent(writer::add);
  }

  private Optional<Sample> readClock() {
    long sent = System.nanoTime();
    Optional<ReadClockResponse> answer =
        coordinator.askOnce(
            attempt -> attempt.coordinator().readClock(ReadClockRequest.getDefaultInstance()));
    long roundTrip = System.nanoTime() - sent;
    long middle = sent + roundTrip / 2;
    return answer.map(clock -> new Sample(middle, clock.getNanos() - middle, roundTrip));
  }

  private static TuttiException cannotWrite(Path folder, IOException cause) {
    return new TuttiException(
        "cannot write a trace in " + folder + " (TUTTI_TRACE): " + cause, cause);
  }
}
