package io.tutti.internal.bench;

import io.tutti.Job;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/** Goes through cells, writing each one's result, with progress where there is a terminal. */
public final class Sweep {
  private static final String CLEAR_LINE = "\r\033[K";

  private final boolean showsProgress = standardErrorIsTerminal();
  private final Format format;
  private final PrintStream out;
  private final List<Result> results = new ArrayList<>();

  public Sweep(Format format, PrintStream out) {
    this.format = format;
    this.out = out;
  }

  /** Returns what the checks found wrong. */
  public List<String> run(Job job, List<Cell> cells) {
    boolean canView = !job.map(BenchData::canView).contains(false);
    for (int index = 0; index < cells.size(); index++) {
      Cell cell = canView ? cells.get(index) : cells.get(index).withoutViews();
      Result result;
      showProgress("[" + (index + 1) + "/" + cells.size() + "] " + cell);
      try {
        result = measure(job, cell);
      } finally {
        showProgress("");
      }
      out.print((index == 0 ? format.head() : "") + format.row(result, index == cells.size() - 1));
      out.flush();
      results.add(result);
    }
    return faults(results);
  }

  /** Returns an SVG picture of what has been run. */
  public String plot() {
    return Plot.draw(results);
  }

  private static List<String> faults(List<Result> results) {
    return results.stream().flatMap(result -> result.faults().stream()).toList();
  }

  private static Result measure(Job job, Cell cell) {
    System.gc(); // The last cell's views hold their tensors' memory until they are collected.
    long seed = ThreadLocalRandom.current().nextLong();
    List<Result> byRank = job.map(world -> Trial.run(world, cell, seed));
    Result first = byRank.getFirst();
    return new Result(cell, first.ranks(), first.calls(), first.seconds(), faults(byRank));
  }

  private void showProgress(String text) {
    if (showsProgress) {
      System.err.print(CLEAR_LINE + text);
      System.err.flush();
    }
  }

  /** {@link System#console} would speak of standard input and output instead. */
  private static boolean standardErrorIsTerminal() {
    try {
      return Files.readSymbolicLink(Path.of("/proc/self/fd/2"))
          .toString()
          .matches("/dev/(pts/|tty).*");
    } catch (IOException e) {
      return false;
    }
  }
}
