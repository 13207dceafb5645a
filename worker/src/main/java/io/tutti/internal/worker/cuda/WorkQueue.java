package io.tutti.internal.worker.cuda;

import io.tutti.TuttiException;
import io.tutti.internal.worker.cuda.EventPool.Event;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Work for one {@link Stream}, which any thread may add and ask about without entering the driver.
 * The {@link DriverThread} does that for them.
 *
 * <p>No stream waits for another. Whoever needs a result asks its {@link Ticket}, so none can be
 * left waiting for a process that has died.
 */
final class WorkQueue {
  /** Stands for a piece of work, and all that was added before it. */
  final class Ticket {
    private final long number;
    private volatile @Nullable Throwable refusal;

    private Ticket(long number) {
      this.number = number;
    }

    /** Returns whether it is done, and throws if it never will be. */
    boolean isReached() {
      boolean over = isOver();
      if (over && refusal != null) {
        throw new TuttiException(String.valueOf(refusal.getMessage()), refusal);
      }
      return over;
    }

    /** Returns whether it can no longer touch memory, and throws only if the GPU has failed. */
    boolean isOver() {
      return hasReached(number);
    }

    /** Notes that nobody will wait for it, since its call has failed. */
    void abandon() {
      abandoned.accumulateAndGet(number, Math::max);
    }
  }

  private record Piece(Ticket ticket, Consumer<Stream> work) {}

  private record Mark(Event event, long number) {}

  private final Context context;
  private final EventPool events;
  private final DriverThread driver;
  private final Queue<Piece> pieces = new ConcurrentLinkedQueue<>();
  private final AtomicLong wanted = new AtomicLong();
  private final AtomicLong abandoned = new AtomicLong();
  private volatile Ticket latest = new Ticket(0);
  private volatile long reached;

  // The driver thread's own.
  private final Stream stream;
  private final ArrayDeque<Mark> marks = new ArrayDeque<>();
  private long issued;

  WorkQueue(Context context, EventPool events, DriverThread driver) {
    this.context = context;
    this.events = events;
    this.driver = driver;
    stream = new Stream(context);
  }

  synchronized Ticket add(Consumer<Stream> work) {
    Ticket ticket = new Ticket(latest.number + 1);
    pieces.add(new Piece(ticket, work));
    latest = ticket;
    driver.wake();
    return ticket;
  }

  Ticket latest() {
    return latest;
  }

  /** Returns whether the work that failed calls left behind is over. */
  boolean isSettled() {
    return hasReached(abandoned.get());
  }

  private boolean hasReached(long number) {
    context.check();
    if (reached < number && wanted.get() < number) {
      wanted.accumulateAndGet(number, Math::max);
      driver.wake();
    }
    return reached >= number;
  }

  /** Returns whether the driver thread has anything to do here. */
  boolean isBusy() {
    return !pieces.isEmpty() || reached < wanted.get();
  }

  /** Issues a piece, and looks at what somebody waits for. Returns whether anything moved. */
  boolean serve() {
    Piece piece = pieces.poll();
    if (piece != null) {
      issue(piece);
    }
    // One that could not be recorded is made up for by the next.
    if (issued > (marks.isEmpty() ? reached : marks.getLast().number)) {
      marks.add(new Mark(events.record(stream.handle()), issued));
    }
    boolean passed =
        reached < wanted.get() && !marks.isEmpty() && events.hasPassed(marks.element().event);
    if (passed) {
      Mark mark = marks.remove();
      events.recycle(mark.event);
      reached = mark.number;
    }
    return passed || piece != null;
  }

  private void issue(Piece piece) {
    try {
      piece.work.accept(stream);
    } catch (TuttiException | OutOfMemoryError e) {
      piece.ticket.refusal = e;
    }
    issued = piece.ticket.number;
  }
}
