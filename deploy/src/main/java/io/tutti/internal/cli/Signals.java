package io.tutti.internal.cli;

import static com.google.common.util.concurrent.Uninterruptibles.sleepUninterruptibly;

import java.io.IOException;
import java.io.OutputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import org.jspecify.annotations.Nullable;

/**
 * Turns a signal to stop into an interrupt of the command's thread, so that a stopped command
 * clears up by the same path as one that ends. A shutdown hook would not do: it cannot tell signals
 * apart, and races with the hook that removes shared memory.
 */
final class Signals {
  private static final List<String> STOPPING = List.of("INT", "TERM", "HUP");
  private static final Duration CLEAN_UP_LIMIT = Duration.ofSeconds(30);

  private static volatile Duration allowance = Duration.ZERO;
  private static volatile @Nullable String received;

  private Signals() {}

  /** Makes SIGINT, SIGTERM and SIGHUP interrupt the calling thread. */
  static void interruptOnStop() {
    Thread command = Thread.currentThread();
    STOPPING.forEach(signal -> handle(signal, () -> stop(command, signal)));
  }

  /** Makes those signals do nothing. */
  static void ignoreStop() {
    STOPPING.forEach(signal -> handle(signal, () -> {}));
  }

  /** Makes the end of the standard input count as SIGHUP. */
  static void interruptAtEndOfInput() {
    Thread command = Thread.currentThread();
    Runnable watch =
        () -> {
          try {
            System.in.transferTo(OutputStream.nullOutputStream());
          } catch (IOException _) {
            // That is an end too.
          }
          stop(command, "HUP");
        };
    Thread.ofPlatform().daemon().name("tutti-parent").start(watch);
  }

  /** Gives the command this much longer to clear up. */
  static void allow(Duration longer) {
    allowance = longer;
  }

  /** Returns the name of the latest signal to stop, or {@code TERM} if none has come. */
  static String received() {
    return Objects.requireNonNullElse(received, "TERM");
  }

  /** Makes SIGTERM run an action before it interrupts the calling thread. */
  static void onTerminateFirst(Runnable action) {
    Thread command = Thread.currentThread();
    handle(
        "TERM",
        () -> {
          try {
            action.run();
          } finally {
            stop(command, "TERM");
          }
        });
  }

  static boolean stopRequested() {
    return received != null;
  }

  /** Waits for a signal to stop, which is how a service ends normally. */
  static void awaitStop() {
    try {
      new CountDownLatch(1).await();
    } catch (InterruptedException stop) {
      // The flag stays clear, so that closing can wait for what it must.
    }
  }

  private static void stop(Thread command, String signal) {
    received = signal;
    command.interrupt();
    sleepUninterruptibly(CLEAN_UP_LIMIT.plus(allowance));
    System.err.println("tutti: gave up on stopping in good order");
    System.exit(1);
  }

  /**
   * Runs the action on a new daemon thread at each signal. The JDK keeps {@code sun.misc.Signal}
   * for this, but naming it in source draws a warning that cannot be suppressed.
   */
  static void handle(String name, Runnable action) {
    try {
      Class<?> signal = Class.forName("sun.misc.Signal");
      Class<?> handler = Class.forName("sun.misc.SignalHandler");
      MethodHandle run =
          MethodHandles.publicLookup()
              .findVirtual(Runnable.class, "run", MethodType.methodType(void.class))
              .bindTo(action);
      signal
          .getMethod("handle", signal, handler)
          .invoke(
              null,
              signal.getConstructor(String.class).newInstance(name),
              MethodHandleProxies.asInterfaceInstance(
                  handler, MethodHandles.dropArguments(run, 0, signal)));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("this JVM cannot handle SIG" + name, e);
    }
  }
}
