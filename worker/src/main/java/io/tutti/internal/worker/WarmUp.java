package io.tutti.internal.worker;

import com.google.common.util.concurrent.Uninterruptibles;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.tutti.Device;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.WorkerMetrics;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.worker.Practice.Caller;
import io.tutti.internal.worker.engine.Engine;
import io.tutti.internal.worker.engine.EngineSettings;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.FileChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Has two throw-away engines talk to each other until the data path is compiled. Interpreted, it is
 * a hundred times slower, and the compiler would have to share the cores with waiting ranks.
 */
public final class WarmUp implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(WarmUp.class);
  private static final AtomicBoolean DONE = new AtomicBoolean();
  private static final long MEMORY_BYTES = 4 * Practice.BUFFER_BYTES;
  private static final Duration QUIET = Duration.ofMillis(30);

  /** An application's own threads may never let the process fall quiet. */
  private static final long LONGEST_WAIT_NANOS = Duration.ofMillis(400).toNanos();

  /** A program that has been calling all this while has warmed the code itself. */
  private static final Duration GUESTS_LIMIT = Duration.ofSeconds(10);

  private static final int GUESTS_STEPS = 400;

  /** One pair of engines' practice. They are made afresh, so that first calls are seen too. */
  record Session(boolean overTcp, int rounds, Caller caller) {}

  private final Thread thread;
  private final LongSupplier programsCalls;
  private volatile long seenCalls;
  private volatile boolean closed;

  /** Starts practising for up to about the limit, once in a JVM. */
  WarmUp(List<Session> sessions, Duration limit) {
    this(sessions, limit, () -> 0);
  }

  private WarmUp(List<Session> sessions, Duration limit, LongSupplier programsCalls) {
    this.programsCalls = programsCalls;
    boolean wanted = !limit.isZero() && !DONE.getAndSet(true);
    long deadline = System.nanoTime() + limit.toNanos();
    thread =
        Thread.ofPlatform().daemon().name("tutti-warm-up").unstarted(() -> run(sessions, deadline));
    if (wanted) {
      thread.start();
    }
  }

  /**
   * Returns the sessions for the transports that a worker may come to use. The first runs
   * interpreted, and so is short, and the last is on the one where nanoseconds count.
   */
  static List<Session> sessions(boolean tcpOnly, boolean meetsOtherHosts, Caller caller) {
    return List.of(
        new Session(tcpOnly, 2, caller),
        new Session(tcpOnly || meetsOtherHosts, 32, caller),
        new Session(tcpOnly, 32, caller));
  }

  /**
   * Starts a short practice for a program in another language, all of whose memory is native. It
   * stands still while the program's count of calls grows, since it would take their cores.
   */
  public static WarmUp forGuest(LongSupplier programsCalls) {
    return new WarmUp(List.of(new Session(false, 4, Caller.GUEST)), GUESTS_LIMIT, programsCalls);
  }

  /** Waits until the practice is over, or this thread is interrupted. */
  void await() {
    try {
      thread.join();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** Stops it, and waits until its shared memory is removed. */
  @Override
  public void close() {
    closed = true;
    Uninterruptibles.joinUninterruptibly(thread);
  }

  /** A worker that it fails for only starts slower. */
  private void run(List<Session> sessions, long deadline) {
    try {
      giveWay(deadline);
      loadSegmentClasses();
      for (int i = 0; i < sessions.size() && !isPast(deadline); i++) {
        practise(sessions.get(i), () -> giveWay(deadline));
        awaitCompiler(deadline);
      }
    } catch (CancellationException e) {
      log.debug("the warm-up has given way for good");
    } catch (IOException | RuntimeException e) {
      log.info("the warm-up failed, so the first calls will be slower: {}", e.toString());
      log.debug("where the warm-up failed", e);
    }
  }

  private void giveWay(long deadline) {
    for (long calls = programsCalls.getAsLong();
        calls != seenCalls;
        calls = programsCalls.getAsLong()) {
      seenCalls = calls;
      LockSupport.parkNanos(QUIET.toNanos());
      if (isPast(deadline)) {
        throw new CancellationException();
      }
    }
    if (closed) {
      throw new CancellationException();
    }
  }

  /** All compiled code that touches memory is thrown away when a new kind of segment appears. */
  private static void loadSegmentClasses() throws IOException {
    var _ =
        List.of(
            MemorySegment.ofArray(new byte[0]),
            MemorySegment.ofArray(new short[0]),
            MemorySegment.ofArray(new int[0]),
            MemorySegment.ofArray(new long[0]));
    try (Arena arena = Arena.ofConfined();
        FileChannel anyFile =
            FileChannel.open(Path.of(System.getProperty("java.home"), "lib", "modules"))) {
      var _ = anyFile.map(FileChannel.MapMode.READ_ONLY, 0, 1, arena);
    }
  }

  /** Leaves the cores to the compiler until it is done. */
  private void awaitCompiler(long deadline) {
    long latest = System.nanoTime() + LONGEST_WAIT_NANOS;
    Duration before;
    do {
      before = cpuTime();
      LockSupport.parkNanos(QUIET.toNanos());
    } while (!cpuTime().equals(before) && !isPast(latest) && !isPast(deadline));
  }

  private boolean isPast(long deadline) {
    return closed || System.nanoTime() - deadline > 0;
  }

  private static Duration cpuTime() {
    return ProcessHandle.current().info().totalCpuDuration().orElse(Duration.ZERO);
  }

  /** Returns the metrics of one of the two engines. */
  @CanIgnoreReturnValue
  static WorkerMetrics practise(Session session, Runnable beforeCall) throws IOException {
    Security secret = Security.random();
    try (Side first = new Side(0, session, secret);
        Side second = new Side(1, session, secret)) {
      Membership membership = membership(List.of(first, second));
      CompletableFuture<Void> other =
          CompletableFuture.runAsync(
              () -> second.practise(membership, first, () -> {}),
              task -> Thread.ofPlatform().daemon().name("tutti-warm-up").start(task));
      var _ = other.whenComplete((_, failure) -> first.abortIf(failure));
      first.practise(membership, second, beforeCall);
      other.join();
      return second.engine.metrics();
    }
  }

  private static Membership membership(List<Side> sides) {
    Membership.Builder membership = Membership.newBuilder();
    for (Side side : sides) {
      membership.addWorkers(side.info);
      membership.addMembersBuilder().setWorker(side.rank).setMailbox(side.group.mailbox());
    }
    return membership.build();
  }

  private static final class Side implements AutoCloseable {
    final int rank;
    final WorkerInfo info;
    final GroupBackend group;

    private final SharedFolder folder;
    private final Engine engine;
    private final Session session;
    private final Arena arena = Arena.ofAuto();
    private final RankBackend backend;

    Side(int rank, Session session, Security secret) throws IOException {
      this.rank = rank;
      this.session = session;
      boolean tcpOnly = session.overTcp();
      long id = Protocol.randomId();
      ServerSocketChannel server =
          ServerSocketChannel.open()
              .bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
      String address = HostPort.of((InetSocketAddress) server.getLocalAddress()).toString();
      info = WorkerInfo.newBuilder().setId(id).setTcpOnly(tcpOnly).setDataAddress(address).build();
      folder = new SharedFolder(id);
      engine =
          new Engine(
              new EngineSettings(MEMORY_BYTES, MEMORY_BYTES, 0, 1, 1),
              new LinkSettings(
                  id, LinkSettings.UNNAMED, folder, tcpOnly, secret, () -> Duration.ofMinutes(1)),
              server,
              departure -> {});
      backend = engine.attach("warm-up", rank, id);
      group = backend.openGroup();
    }

    void practise(Membership membership, Side other, Runnable beforeCall) {
      group.bind(membership, rank);
      Caller caller = session.caller();
      Buffer tensors =
          caller == Caller.GUEST
              ? newNative()
              : backend.allocate(Device.cpu(), Practice.BUFFER_BYTES);
      Supplier<Buffer> own =
          switch (caller) {
            case JAVA -> Practice::newArray;
            case GUEST -> this::newNative;
            case REMOTE -> () -> tensors;
          };
      Practice practice = new Practice(rank, group, other.group, tensors, caller, own, beforeCall);
      if (caller == Caller.GUEST) {
        practice.train(GUESTS_STEPS);
      }
      practice.run(session.rounds());
    }

    void abortIf(@Nullable Throwable failure) {
      if (failure != null) {
        group.abort(Failures.from(failure));
      }
    }

    private Buffer newNative() {
      MemorySegment memory = arena.allocate(Practice.BUFFER_BYTES, 64);
      return backend.wrap(memory.address(), memory.byteSize());
    }

    @Override
    public void close() {
      try {
        engine.close();
        folder.close();
      } finally {
        Reference.reachabilityFence(arena);
      }
    }
  }
}
