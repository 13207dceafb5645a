package io.tutti.internal.launch;

import static com.google.common.util.concurrent.Uninterruptibles.joinUninterruptibly;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;

/**
 * Passes on a child's output in whole lines, so that children do not break into each other's. The
 * text holds one character for each byte, and so passes unchanged whatever its encoding.
 */
final class Relay {
  /** How long a line may stay unfinished before it is taken for a prompt or a progress bar. */
  private static final Duration PATIENCE = Duration.ofMillis(500);

  private static final Duration POLL_INTERVAL = Duration.ofMillis(1);
  private static final Duration SILENCE_LIMIT = Duration.ofSeconds(1);
  private static final int LONGEST_LINE_BYTES = 1 << 20;

  /** More than it takes to empty a pipe of the largest size. */
  private static final int LAST_READS = 20;

  /** Odd while text is being passed on. */
  private final AtomicLong steps = new AtomicLong();

  private final InputStream source;
  private final Predicate<String> target;
  private final Thread thread;
  private final StringBuilder held = new StringBuilder();
  private long dueNanos;

  /** Starts passing text on, until the target returns false. The child's writes then fail. */
  Relay(InputStream source, Predicate<String> target) {
    this.source = source;
    this.target = target;
    this.thread = Thread.ofPlatform().daemon().name("tutti-relay").start(this::run);
  }

  static Relay to(Outlet outlet, InputStream source) {
    return new Relay(source, text -> outlet.write(source, text));
  }

  /** Waits for dead children's last lines, but not for a process that inherited one's pipe. */
  static void finish(List<Relay> relays) {
    long[] lastSteps = relays.stream().mapToLong(it -> it.steps.get() + 2 * LAST_READS).toArray();
    for (int index = 0; index < lastSteps.length; index++) {
      relays.get(index).finishBy(lastSteps[index]);
    }
  }

  private void finishBy(long lastStep) {
    long before;
    do {
      before = steps.get();
      joinUninterruptibly(thread, SILENCE_LIMIT);
    } while (thread.isAlive() && before < lastStep && (before % 2 == 1 || steps.get() != before));
  }

  private void run() {
    // The JDK takes this lock to close the pipe when the child ends, although processes that the
    // child started may still be writing.
    synchronized (source) {
      try (source) {
        pump();
      } catch (IOException e) {
        System.err.println("tutti: lost a child's output: " + e.getMessage());
      }
    }
  }

  private void pump() throws IOException {
    byte[] chunk = new byte[1 << 16];
    for (int length = source.read(chunk); length >= 0; length = source.read(chunk)) {
      String text = new String(chunk, 0, length, ISO_8859_1);
      int lines = text.lastIndexOf('\n') + 1;
      boolean startsLine = lines > 0 || held.isEmpty();
      held.append(text, 0, lines);
      if (lines > 0 && !passHeld()) {
        return;
      }
      if (startsLine) {
        dueNanos = System.nanoTime() + PATIENCE.toNanos();
      }
      held.append(text, lines, length);
      if (!held.isEmpty() && (held.length() >= LONGEST_LINE_BYTES || !awaitMore()) && !passHeld()) {
        return;
      }
    }
    var _ = held.isEmpty() || passHeld();
  }

  /** Returns whether there is more to read before the unfinished line is due. */
  private boolean awaitMore() throws IOException {
    while (source.available() == 0) {
      if (System.nanoTime() - dueNanos >= 0) {
        return false;
      }
      LockSupport.parkNanos(POLL_INTERVAL.toNanos());
    }
    return true;
  }

  private boolean passHeld() {
    steps.incrementAndGet();
    boolean taken = target.test(held.toString());
    held.setLength(0);
    steps.incrementAndGet();
    return taken;
  }
}
