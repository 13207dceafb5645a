package io.tutti.internal.timeline;

import static java.util.Comparator.comparing;
import static java.util.Comparator.comparingLong;
import static java.util.Objects.requireNonNull;

import com.google.common.base.Ascii;
import com.google.common.collect.Iterables;
import com.google.gson.stream.JsonWriter;
import io.tutti.TuttiException;
import io.tutti.internal.client.trace.TraceFile;
import io.tutti.internal.client.trace.TraceFile.Entry;
import io.tutti.internal.client.trace.TraceFormat;
import io.tutti.internal.client.trace.TraceFormat.Label;
import io.tutti.internal.client.trace.TraceFormat.Outcome;
import io.tutti.internal.client.trace.TraceFormat.Owner;
import io.tutti.internal.client.trace.TraceFormat.Role;
import io.tutti.internal.rpc.JobStatus;
import java.io.IOException;
import java.io.Writer;
import java.math.BigDecimal;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Writes a folder of traces in the Trace Event Format, as a process for each rank. Calls that
 * overlap get tracks of their own. It reads each file twice, so that it holds one rank's calls at a
 * time.
 */
public final class ChromeTrace {
  private static final int NANOS_DIGITS_IN_A_MICRO = 3;

  private record Rank(long attemptId, int rank) {}

  private final List<TraceFile> files;
  private final Map<TraceFile, SharedClock> clocks;
  private final Arrivals arrivals = new Arrivals();
  private final JsonWriter json;

  /** The serial of each file's last call at the first reading, since its rank may go on. */
  private final Map<Path, Long> lastSerials = new HashMap<>();

  private final Map<Long, Long> endNanosByAttempt = new HashMap<>();
  private long originNanos = Long.MAX_VALUE;
  private long overwritten;

  private ChromeTrace(List<TraceFile> files, Writer out) {
    this.files = files;
    clocks = SharedClock.of(files);
    json = new JsonWriter(out);
    json.setSerializeNulls(false);
  }

  /** Throws {@link TuttiException} if the folder has no trace, or a damaged one. */
  public static void write(Path folder, Writer out) throws IOException {
    if (!Files.isDirectory(folder)) {
      throw new TuttiException("there is no folder " + folder);
    }
    List<TraceFile> files = new ArrayList<>();
    try (DirectoryStream<Path> paths =
        Files.newDirectoryStream(folder, "[!.]*" + TraceFormat.SUFFIX)) {
      for (Path path : paths) {
        files.add(TraceFile.open(path));
      }
    }
    if (files.isEmpty()) {
      throw new TuttiException(folder + " holds no trace: run a job with TUTTI_TRACE=" + folder);
    }
    files.sort(
        comparing(
            TraceFile::owner,
            comparingLong(Owner::attemptId)
                .thenComparingInt(Owner::rank)
                .thenComparingInt(Owner::life)));
    ChromeTrace trace = new ChromeTrace(files, out);
    trace.survey();
    trace.write();
  }

  private void survey() throws IOException {
    for (TraceFile file : files) {
      List<Entry> calls = file.calls();
      long lost = calls.isEmpty() ? 0 : calls.getFirst().serial() - 1;
      overwritten += lost;
      lastSerials.put(file.path(), calls.isEmpty() ? 0 : calls.getLast().serial());
      // In a hung job, only these show that time has passed.
      file.samples()
          .forEach(
              sample ->
                  endNanosByAttempt.merge(
                      file.owner().attemptId(), time(file, sample.nanos()), Math::max));
      for (Entry call : calls) {
        long start = time(file, call.startNanos());
        originNanos = Math.min(originNanos, start);
        endNanosByAttempt.merge(
            file.owner().attemptId(),
            call.outcome() == Outcome.UNFINISHED ? start : time(file, call.endNanos()),
            Math::max);
        arrivals.add(file.owner().rank(), call, start, lost > 0);
      }
    }
  }

  private void write() throws IOException {
    json.beginObject().name("traceEvents").beginArray();
    Map<Rank, Integer> pids = new HashMap<>();
    int tracks = 0;
    for (TraceFile file : files) {
      Owner owner = file.owner();
      Rank rank = new Rank(owner.attemptId(), owner.rank());
      if (!pids.containsKey(rank)) {
        pids.put(rank, pids.size());
        tracks = 0;
        String run =
            endNanosByAttempt.size() > 1
                ? " of %s %s".formatted(owner.job(), JobStatus.id(owner.attemptId()))
                : "";
        name("process_name", pids.size() - 1, 0, "rank " + owner.rank() + run);
      }
      tracks += writeLife(file, pids.size() - 1, tracks);
    }
    json.endArray().name("displayTimeUnit").value("ns").name("otherData").beginObject();
    json.name("calls_overwritten").value(overwritten);
    if (originNanos != Long.MAX_VALUE) {
      json.name("start").value(Instant.EPOCH.plusNanos(originNanos).toString());
    }
    json.endObject().endObject().flush();
  }

  /** Returns how many tracks it has used. */
  private int writeLife(TraceFile file, int pid, int firstTrack) throws IOException {
    Owner owner = file.owner();
    List<Long> busyUntil = new ArrayList<>();
    for (Entry call : file.calls()) {
      if (call.serial() > lastSerials.getOrDefault(file.path(), 0L)) {
        break;
      }
      long start = time(file, call.startNanos());
      long end =
          Math.max(
              start,
              call.outcome() == Outcome.UNFINISHED
                  ? endNanosByAttempt.getOrDefault(owner.attemptId(), start)
                  : time(file, call.endNanos()));
      int track = Iterables.indexOf(busyUntil, until -> until <= start);
      if (track < 0) {
        track = busyUntil.size();
        busyUntil.add(end);
        String life = owner.life() == 0 ? "" : "replacement " + owner.life() + ", ";
        name(
            "thread_name",
            pid,
            firstTrack + track,
            life + "process " + owner.pid() + " on " + owner.host());
      }
      busyUntil.set(track, end);
      writeCall(owner.rank(), call, pid, firstTrack + track, start, end);
    }
    return busyUntil.size();
  }

  private void writeCall(int rank, Entry call, int pid, int tid, long start, long end)
      throws IOException {
    Label label = call.label();
    boolean done = call.outcome() == Outcome.DONE;
    Optional<Arrivals.Start> awaited =
        done
            ? arrivals.awaitedBy(rank, call, end).filter(other -> other.nanos() > start)
            : Optional.empty();
    long waitNanos = done ? awaited.map(other -> other.nanos() - start).orElse(0L) : end - start;
    slice(label.name(), Ascii.toLowerCase(label.role().name()), pid, tid, start, end - start);
    json.name("args").beginObject().name("rank").value(rank).name("group").value(label.group());
    json.name("bytes").value(label.bytes()).name("wait_us").value(micros(waitNanos));
    json.name("waited_for").value(awaited.map(Arrivals.Start::rank).orElse(null));
    json.name("collective").value(call.collective() == 0 ? null : Long.valueOf(call.collective()));
    json.name("times").value(call.times() == 1 ? null : Long.valueOf(call.times()));
    json.name("type").value(Objects.toString(label.type(), null));
    json.name("op").value(Objects.toString(label.reduction(), null));
    json.name(label.role() == Role.MESSAGE ? "to" : "root").value(rankOrNull(label.to()));
    json.name("from").value(rankOrNull(label.from()));
    json.name("tag").value(label.role() == Role.MESSAGE ? Integer.valueOf(label.tag()) : null);
    json.name("outcome").value(done ? null : Ascii.toLowerCase(call.outcome().name()));
    json.endObject().endObject();
    if (awaited.isPresent()) {
      slice("wait for rank " + awaited.get().rank(), "wait", pid, tid, start, waitNanos);
      json.endObject();
    }
  }

  /** Leaves the event open. */
  private void slice(String name, String category, int pid, int tid, long start, long nanos)
      throws IOException {
    json.beginObject().name("name").value(name).name("cat").value(category).name("ph").value("X");
    json.name("ts").value(micros(start - originNanos)).name("dur").value(micros(nanos));
    json.name("pid").value(pid).name("tid").value(tid);
  }

  private void name(String event, int pid, int tid, String name) throws IOException {
    json.beginObject()
        .name("name")
        .value(event)
        .name("ph")
        .value("M")
        .name("pid")
        .value(pid)
        .name("tid")
        .value(tid);
    json.name("args").beginObject().name("name").value(name).endObject().endObject();
  }

  private long time(TraceFile file, long nanos) {
    return requireNonNull(clocks.get(file)).convert(nanos);
  }

  private static @Nullable Integer rankOrNull(int rank) {
    return rank == Label.NOBODY ? null : rank;
  }

  private static BigDecimal micros(long nanos) {
    return BigDecimal.valueOf(nanos, NANOS_DIGITS_IN_A_MICRO);
  }
}
