package io.tutti.internal.worker.engine;

import static org.awaitility.Awaitility.await;

import com.google.common.base.Ascii;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.cuda.StandIn;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.memory.SharedFolder;
import io.tutti.internal.worker.meter.DataPath;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/** Real engines in one JVM, with one group and no coordinator. */
final class Ensemble implements AutoCloseable {
  static final long TIMEOUT = Duration.ofSeconds(60).toNanos();
  private static final int SETTLING_PASSES = 200;
  private static final int PAUSED_TRIES = 2500;

  final List<Engine> engines = new ArrayList<>();
  final List<Member> members = new ArrayList<>();
  private final List<SharedFolder> folders = new ArrayList<>();
  private final Membership.Builder membership =
      Membership.newBuilder().setJob("test").setName("world");

  record Member(int rank, RankBackend backend, GroupBackend group) {
    Span ints(int count, int value) {
      return ints(Device.cpu(), count, value);
    }

    Span ints(Device device, int count, int value) {
      Span span = new Span(backend.allocate(device, 4L * count), DType.INT32, 0, count);
      span.buffer().fill(0, count, 4, value);
      return span;
    }

    Receipt run(Call call) {
      return group.run(call, TIMEOUT);
    }

    CompletableFuture<Receipt> submit(Call call) {
      return group.submit(List.of(call), TIMEOUT);
    }
  }

  Ensemble(int size, Medium medium) throws IOException {
    this(size, medium, _ -> Security.NONE);
  }

  Ensemble(int size, Medium medium, IntFunction<Security> security) throws IOException {
    for (int rank = 0; rank < size; rank++) {
      if (rank == 0 || medium != Medium.LOCAL) {
        membership.addWorkers(startEngine("w" + rank, medium == Medium.TCP, security.apply(rank)));
      }
      RankBackend backend = engines.getLast().attach("test", rank, Protocol.randomId());
      members.add(new Member(rank, backend, backend.openGroup()));
      membership
          .addMembersBuilder()
          .setWorldRank(rank)
          .setWorker(engines.size() - 1)
          .setMailbox(members.getLast().group().mailbox());
    }
    members.forEach(member -> member.group().bind(membership.build(), member.rank()));
  }

  private WorkerInfo startEngine(String name, boolean tcp, Security security) throws IOException {
    long id = Protocol.randomId();
    ServerSocketChannel server =
        ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
    folders.add(new SharedFolder(id));
    var links =
        new LinkSettings(id, name, folders.getLast(), tcp, security, () -> Duration.ofSeconds(30));
    var settings = new EngineSettings(1L << 30, 1L << 30, 1L << 29, 64, 10_000);
    engines.add(new Engine(settings, links, server, departure -> {}));
    return WorkerInfo.newBuilder()
        .setId(id)
        .setName(name)
        .setTcpOnly(tcp)
        .addAllDevices(engines.getLast().devices())
        .setDataAddress("127.0.0.1:" + server.socket().getLocalPort())
        .build();
  }

  /** Returns another group of the same ranks. */
  List<Member> duplicate() {
    List<Member> copies =
        members.stream()
            .map(it -> new Member(it.rank, it.backend, it.backend.openGroup()))
            .toList();
    Membership.Builder copy = membership.clone().setName("duplicate");
    copies.forEach(it -> copy.getMembersBuilder(it.rank).setMailbox(it.group.mailbox()));
    copies.forEach(it -> it.group.bind(copy.build(), it.rank));
    return copies;
  }

  Member rank(int rank) {
    return members.get(rank);
  }

  /** Runs the task on a thread for each rank. */
  void each(Consumer<Member> task) {
    members.stream()
        .map(member -> CompletableFuture.runAsync(() -> task.accept(member), Ensemble::newThread))
        .toList()
        .forEach(CompletableFuture::join);
  }

  /** Gives every engine more passes than any call needs to get as far as it can. */
  void settle() {
    for (int pass = 0; pass < SETTLING_PASSES; pass++) {
      engines.stream().map(Engine::executor).forEach(it -> it.locked(() -> it.pass(true)));
    }
  }

  /** Waits while a pause holds work on a GPU up again and again, and all else gets its chance. */
  void awaitPausedWork() {
    int enough = StandIn.pausedTries() + PAUSED_TRIES;
    await().pollInterval(Duration.ofMillis(1)).until(() -> StandIn.pausedTries() > enough);
    settle();
  }

  /** Returns how often all engines together have taken a path. */
  long count(DataPath path) {
    String name = Ascii.toLowerCase(path.name());
    return engines.stream().mapToLong(it -> it.metrics().getPathsOrDefault(name, 0)).sum();
  }

  static void newThread(Runnable task) {
    Thread.ofPlatform().daemon().start(task);
  }

  static Call allReduce(Span span) {
    return new Call(Kind.ALL_REDUCE, null, span, ReduceOp.SUM, 0, 0);
  }

  static Call broadcast(Span span, int root) {
    return new Call(Kind.BROADCAST, null, span, null, root, 0);
  }

  static Call send(Span span, int to, int tag) {
    return new Call(Kind.SEND, span, null, null, to, tag);
  }

  static Call recv(Span span, int from, int tag) {
    return new Call(Kind.RECV, null, span, null, from, tag);
  }

  /** Returns the different values that the span holds. */
  static int[] distinct(Span span) {
    int[] values = new int[(int) span.count()];
    span.buffer().readArray(span.offset(), values, 0, values.length);
    return Arrays.stream(values).distinct().toArray();
  }

  @Override
  public void close() {
    engines.forEach(Engine::close);
    folders.forEach(SharedFolder::close);
  }
}
