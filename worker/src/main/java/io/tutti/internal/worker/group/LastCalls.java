package io.tutti.internal.worker.group;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A rank's latest collectives and messages, in all its groups, for the message of a mismatch or a
 * timeout. Equal calls in a row are one run, so repeating a call only counts.
 */
public final class LastCalls {
  private static final int RUNS = 8;

  // The words of a run.
  private static final int SIGNATURE = 0;
  private static final int EXTENT = 1;
  private static final int TAG = 2;
  private static final int FIRST_NUMBER = 3;
  private static final int CALLS_BEFORE = 4;
  private static final int WORDS = 5;

  private final long[] words = new long[WORDS * RUNS];
  private final @Nullable String[] groups = new String[RUNS];
  private long runs;
  private long calls;

  // The latest run's, nearer at hand.
  private @Nullable String lastGroup;
  private long lastSignature;
  private long lastExtent;
  private int lastTag;

  /**
   * Records a call, by the words of its {@link Fingerprint}.
   *
   * @param number a collective's place in its group, from 1, or 0 for a message
   */
  @SuppressWarnings("ReferenceEquality") // Each group has one name, and a miss only begins a run.
  public void add(String group, long signature, long extent, int tag, long number) {
    if (signature != lastSignature
        || extent != lastExtent
        || tag != lastTag
        || group != lastGroup) {
      int run = (int) runs++ & (RUNS - 1);
      words[WORDS * run + SIGNATURE] = lastSignature = signature;
      words[WORDS * run + EXTENT] = lastExtent = extent;
      words[WORDS * run + TAG] = lastTag = tag;
      words[WORDS * run + FIRST_NUMBER] = number;
      words[WORDS * run + CALLS_BEFORE] = calls;
      // Storing a reference costs a fence under some collectors.
      if (group != lastGroup || group != groups[run]) {
        groups[run] = lastGroup = group;
      }
    }
    calls++;
  }

  /** Lists them, oldest first. Those of other groups than this one say so. */
  public String describe(String group) {
    List<String> shown = new ArrayList<>();
    long end = calls;
    for (long past = runs - 1; past >= Math.max(0, runs - RUNS); past--) {
      int run = (int) past & (RUNS - 1);
      String elsewhere = group.equals(groups[run]) ? "" : " in group " + groups[run];
      shown.add(describe(WORDS * run, end - words[WORDS * run + CALLS_BEFORE]) + elsewhere);
      end = words[WORDS * run + CALLS_BEFORE];
    }
    return shown.isEmpty()
        ? "none"
        : (end > 0 ? "..., " : "") + String.join(", ", shown.reversed());
  }

  private String describe(int at, long times) {
    Fingerprint call = new Fingerprint(words[at + SIGNATURE], words[at + EXTENT]);
    long first = words[at + FIRST_NUMBER];
    if (first == 0) {
      return call.describeMessage((int) words[at + TAG])
          + (times > 1 ? " " + times + " times" : "");
    }
    return "#" + first + (times > 1 ? "-" + (first + times - 1) : "") + " " + call;
  }
}
