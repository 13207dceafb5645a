package io.tutti.internal.client.trace;

import static java.util.Comparator.comparingLong;

import io.tutti.TuttiException;
import io.tutti.internal.client.trace.TraceFormat.Label;
import io.tutti.internal.client.trace.TraceFormat.Outcome;
import io.tutti.internal.client.trace.TraceFormat.Owner;
import io.tutti.internal.client.trace.TraceFormat.Sample;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** A {@link TraceFormat} file, to be read. Its rank may still be writing it. */
public record TraceFile(Path path, Owner owner, List<Sample> samples) {
  /**
   * One recorded call.
   *
   * @param serial counts its rank's calls, from 1
   * @param collective its place among its group's collectives, from 1, or 0
   * @param times how often a plan ran it
   */
  public record Entry(
      long serial,
      long startNanos,
      long endNanos,
      long collective,
      long times,
      Outcome outcome,
      Label label) {}

  /** Reads the header, or throws {@link TuttiException}. */
  public static TraceFile open(Path path) throws IOException {
    try (InputStream in = Files.newInputStream(path)) {
      ByteBuffer header =
          ByteBuffer.wrap(in.readNBytes(TraceFormat.HEADER_BYTES)).order(ByteOrder.LITTLE_ENDIAN);
      if (header.limit() < TraceFormat.HEADER_BYTES || header.getLong() != TraceFormat.MAGIC) {
        throw new TuttiException(
            path + " is not a trace that this release of Tutti wrote, or it is cut short");
      }
      Owner owner = Owner.read(header);
      header.position(TraceFormat.SAMPLES_AT);
      return new TraceFile(
          path,
          owner,
          Stream.generate(() -> new Sample(header.getLong(), header.getLong(), header.getLong()))
              .limit(TraceFormat.MOST_SAMPLES)
              .filter(sample -> sample.roundTripNanos() > 0)
              .toList());
    }
  }

  /** Reads the calls that it keeps, oldest first. */
  public List<Entry> calls() throws IOException {
    List<Entry> calls = new ArrayList<>();
    try (InputStream in = Files.newInputStream(path)) {
      in.skipNBytes(TraceFormat.HEADER_BYTES);
      ByteBuffer ring =
          ByteBuffer.wrap(in.readNBytes(TraceFormat.MOST_CALLS * TraceFormat.CALL_BYTES))
              .order(ByteOrder.LITTLE_ENDIAN);
      for (int at = 0; at + TraceFormat.CALL_BYTES <= ring.limit(); at += TraceFormat.CALL_BYTES) {
        Outcome outcome = TraceFormat.choice(ring.get(at + TraceFormat.OUTCOME), Outcome.values());
        if (outcome != null && ring.getLong(at + TraceFormat.SERIAL) > 0) {
          ring.position(at);
          calls.add(
              new Entry(
                  ring.getLong(),
                  ring.getLong(),
                  ring.getLong(),
                  ring.getLong(),
                  ring.getLong(),
                  outcome,
                  Label.read(ring)));
        }
      }
    }
    calls.sort(comparingLong(Entry::serial));
    return calls;
  }
}
