package io.tutti.internal.coordinator.state;

import com.google.common.util.concurrent.AtomicLongMap;

/** Counts what has happened since the process started. Any thread may read it. */
public final class Events {
  /** Each is exported as the counter {@code tutti_coordinator_NAME_total}. */
  public enum Kind {
    JOBS_STARTED("Attempts whose ranks all joined."),
    JOBS_FAILED("Attempts that ended after a failure that nothing mended, or never formed."),
    JOBS_CANCELLED("Attempts that an operator ended."),
    RANK_REPLACEMENTS("Replacements that a restore took into their jobs."),
    UNRECEIVED_MESSAGES("Messages whose receivers closed their groups without them."),
    RANK_FAILURES("Running ranks that failed."),
    WORKER_DEATHS("Workers that were lost without notice, or while they hosted ranks."),
    GROUPS_FORMED("Groups formed, world groups included."),
    BARRIERS("Named barriers that all members passed."),
    STORAGE_FAILURES("Times that the state could not be stored.");

    public final String help;

    Kind(String help) {
      this.help = help;
    }
  }

  private final AtomicLongMap<Kind> counts = AtomicLongMap.create();

  void count(Kind kind) {
    count(kind, 1);
  }

  void count(Kind kind, long times) {
    counts.addAndGet(kind, times);
  }

  public long total(Kind kind) {
    return counts.get(kind);
  }
}
