package io.tutti.internal.worker.group;

import java.util.Arrays;

/**
 * The fingerprints of a rank's latest collectives in one group, by sequence number. Equal calls in
 * a row are one run, so repeating a call writes nothing.
 */
public final class History {
  /** More than credits let one rank run ahead of another. */
  private static final int MOST_RUNS = 8192;

  // The words of a run.
  private static final int FIRST_SEQUENCE = 0;
  private static final int SIGNATURE = 1;
  private static final int EXTENT = 2;
  private static final int WORDS = 3;

  private int capacity = 8;
  private long[] words = new long[WORDS * capacity];
  private long runs;
  private long started;
  private long lastSignature;
  private long lastExtent;

  /** Records the next collective, whose signature is not 0, and returns its sequence number. */
  public long add(long signature, long extent) {
    if (signature != lastSignature || extent != lastExtent) {
      beginRun(signature, extent);
    }
    return started++;
  }

  private void beginRun(long signature, long extent) {
    // It grows only before it has wrapped, so that a short-lived group stays small.
    if (runs == capacity && capacity < MOST_RUNS) {
      capacity *= 2;
      words = Arrays.copyOf(words, WORDS * capacity);
    }
    int index = index(runs++);
    words[index + FIRST_SEQUENCE] = started;
    words[index + SIGNATURE] = lastSignature = signature;
    words[index + EXTENT] = lastExtent = extent;
  }

  public long started() {
    return started;
  }

  /** Returns {@link Fingerprint#UNKNOWN} for a call that is not yet made, or forgotten. */
  public Fingerprint get(long sequence) {
    for (long run = runs - 1; sequence < started && run >= Math.max(0, runs - capacity); run--) {
      if (words[index(run) + FIRST_SEQUENCE] <= sequence) {
        return new Fingerprint(words[index(run) + SIGNATURE], words[index(run) + EXTENT]);
      }
    }
    return Fingerprint.UNKNOWN;
  }

  private int index(long run) {
    return WORDS * ((int) run & (capacity - 1));
  }
}
