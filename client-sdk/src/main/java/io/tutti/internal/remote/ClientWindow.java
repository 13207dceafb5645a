package io.tutti.internal.remote;

import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.wire.Window;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** The client's end of a rank's window, which any of its threads may serve. */
final class ClientWindow {
  private final RankStream stream;
  private final MappedFiles files;
  private final LentMemory lent;
  private final ReentrantLock serving = new ReentrantLock();
  private final Object opening = new Object();

  /** Null where there is none, and the worker asks on the stream. */
  private volatile @Nullable Mapped mapped;

  private volatile boolean unopened;

  /** The threads that poll. Guarded by this. */
  private int attending;

  /** The contents keep their file known, to be disowned. */
  private record Mapped(Window window, MappedContents contents) {}

  ClientWindow(RankStream stream, MappedFiles files, LentMemory lent, boolean sameHost) {
    this.stream = stream;
    this.files = files;
    this.lent = lent;
    this.unopened = sameHost;
  }

  /** Asks the worker for the window, the first time. */
  void open() {
    if (!unopened) {
      return;
    }
    synchronized (opening) {
      if (unopened) {
        var open = Command.newBuilder().setOpenWindow(Command.Empty.getDefaultInstance());
        Reply reply = stream.request(open).reply().join();
        MappedContents contents =
            reply.hasLocation() ? files.map(reply.getLocation(), Window.BYTES) : null;
        if (contents != null) {
          Window window = new Window(contents.piece(0, Window.BYTES));
          mapped = new Mapped(window, contents);
          window.setMapped();
        }
        unopened = false;
      }
    }
  }

  /** Promises to {@link #poll} until {@link #leave}, so that the worker wakes nobody. */
  synchronized void attend() {
    Mapped open = mapped;
    if (attending++ == 0 && open != null) {
      open.window.setClientAsleep(false);
    }
  }

  void leave() {
    synchronized (this) {
      Mapped open = mapped;
      if (--attending == 0 && open != null) {
        open.window.setClientAsleep(true);
      }
    }
    drain();
  }

  /** Serves the requests that wait, unless another thread does. Returns whether it served any. */
  boolean poll() {
    Window window = withRequests();
    if (window == null || !serving.tryLock()) {
      return false;
    }
    serveAndUnlock(window);
    return true;
  }

  /** Returns once every request made so far has been served. */
  void drain() {
    Window window = withRequests();
    if (window != null) {
      serving.lock();
      serveAndUnlock(window);
    }
  }

  /** Lets go of the mapping. The worker frees its memory with the rank. */
  void close() {
    unopened = false;
    mapped = null;
  }

  private @Nullable Window withRequests() {
    Mapped open = mapped;
    return open == null || open.window.served() >= open.window.posted() ? null : open.window;
  }

  private void serveAndUnlock(Window window) {
    try {
      for (long next = window.served(), end = window.posted(); next < end; next++) {
        window.serve(next, lent);
      }
    } catch (RuntimeException | Error e) {
      // The worker would wait for that request until its call timed out.
      stream.lose("it could not serve its worker: " + e);
    } finally {
      serving.unlock();
    }
  }
}
