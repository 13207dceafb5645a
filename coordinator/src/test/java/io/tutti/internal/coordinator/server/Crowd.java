package io.tutti.internal.coordinator.server;

import static io.tutti.internal.coordinator.state.Requests.daemon;

import com.google.common.util.concurrent.Futures;
import com.google.common.util.concurrent.ListenableFuture;
import io.grpc.CallOptions;
import io.grpc.MethodDescriptor;
import io.grpc.stub.ClientCalls;
import io.tutti.internal.coordinator.state.Requests;
import io.tutti.internal.proto.CoordinatorGrpc;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.rpc.HostPort;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Lightweight members of one job, each a worker with one rank and a connection of its own. Its
 * {@code main} prints how the cost of bringing them together grows from 102 members to 1,024.
 */
final class Crowd implements AutoCloseable {
  private static final int WARM_UP_ROUNDS = 3;
  private static final int ROUNDS = 5;

  /**
   * Parses a membership only if its bytes differ from the last one's. Real members each parse their
   * own on their own machine, which is no cost of the coordinator's.
   */
  private static final class SharedParser implements MethodDescriptor.Marshaller<Membership> {
    private final MethodDescriptor.Marshaller<Membership> plain =
        CoordinatorGrpc.getJoinMethod().getResponseMarshaller();
    private byte[] lastBytes = {};
    private byte[] scratch = {};
    private Membership last;

    @Override
    public InputStream stream(Membership value) {
      return plain.stream(value);
    }

    @Override
    public synchronized Membership parse(InputStream stream) {
      try {
        scratch = scratch.length == stream.available() ? scratch : new byte[stream.available()];
        stream.readNBytes(scratch, 0, scratch.length);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      if (!Arrays.equals(scratch, lastBytes)) {
        lastBytes = scratch.clone();
        last = plain.parse(new ByteArrayInputStream(lastBytes));
      }
      return last;
    }
  }

  private record Cost(double millis, double heapMebibytes) {}

  private final List<Wire> wires;
  private final List<Requests> ranks;
  private final SharedParser parser = new SharedParser();

  /** Connects and registers the members. */
  Crowd(HostPort coordinator, int size) {
    wires = IntStream.range(0, size).mapToObj(rank -> new Wire(coordinator)).toList();
    ranks = IntStream.range(0, size).mapToObj(rank -> new Requests(rank + 1)).toList();
    IntStream.range(0, size)
        .mapToObj(rank -> wires.get(rank).attend(daemon(rank + 1, "worker-" + rank)))
        .toList()
        .forEach(attendance -> Wire.get(attendance.firstNotice));
  }

  /**
   * Takes all through Join, a split that reverses them, and a barrier; returns each one's group.
   */
  List<Membership> assemble() {
    int size = ranks.size();
    List<Membership> worlds =
        memberships(
            CoordinatorGrpc.getJoinMethod(),
            rank -> ranks.get(rank).join("crowd", size, rank, rank + 1).build());
    List<Membership> groups =
        memberships(
            CoordinatorGrpc.getCreateGroupMethod(),
            rank -> ranks.get(rank).split(worlds.get(rank), 0, -rank));
    all(
        rank ->
            wires.get(rank).coordinator.barrier(ranks.get(rank).barrier(groups.get(rank), "x")));
    return groups;
  }

  @Override
  public void close() {
    wires.forEach(wire -> wire.channel.shutdownNow());
    wires.forEach(Wire::close);
  }

  public static void main(String[] arguments) {
    System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "warn");
    List<Cost> small = new ArrayList<>();
    List<Cost> large = new ArrayList<>();
    for (int round = 0; round < WARM_UP_ROUNDS + ROUNDS; round++) {
      // gRPC lets go of closed channels only when new ones open, so the first of these sweeps up.
      measure(1, 0);
      double baseline = measure(1, 0).heapMebibytes;
      small.add(measure(102, baseline));
      large.add(measure(1024, baseline));
    }
    Cost few = median(small.subList(WARM_UP_ROUNDS, small.size()));
    Cost many = median(large.subList(WARM_UP_ROUNDS, large.size()));
    System.out.printf("members  time (ms)  heap (MiB)%n");
    System.out.printf("    102  %9.1f  %10.2f%n", few.millis, few.heapMebibytes);
    System.out.printf("   1024  %9.1f  %10.2f%n", many.millis, many.heapMebibytes);
    System.out.printf(
        "  ratio  %9.1f  %10.1f%n",
        many.millis / few.millis, many.heapMebibytes / few.heapMebibytes);
  }

  /** Counts connecting too, and the heap of both ends. */
  private static Cost measure(int size, double baselineMebibytes) {
    try (CoordinatorServer server = CoordinatorServer.start(Wire.LOOPBACK)) {
      long start = System.nanoTime();
      try (Crowd crowd = new Crowd(server.address(), size)) {
        crowd.assemble();
        long nanos = System.nanoTime() - start;
        return new Cost((double) nanos / 1e6, (double) heapBytes() / (1 << 20) - baselineMebibytes);
      }
    }
  }

  private static long heapBytes() {
    // The first collection only finds what cleaners have yet to release.
    for (int collection = 0; collection < 3; collection++) {
      System.gc();
    }
    return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
  }

  private static Cost median(List<Cost> costs) {
    int middle = costs.size() / 2;
    return new Cost(
        costs.stream().mapToDouble(Cost::millis).sorted().toArray()[middle],
        costs.stream().mapToDouble(Cost::heapMebibytes).sorted().toArray()[middle]);
  }

  private <Q> List<Membership> memberships(
      MethodDescriptor<Q, Membership> rpc, IntFunction<Q> request) {
    MethodDescriptor<Q, Membership> sharing = rpc.toBuilder().setResponseMarshaller(parser).build();
    return all(
        rank ->
            ClientCalls.futureUnaryCall(
                wires.get(rank).channel.newCall(sharing, CallOptions.DEFAULT),
                request.apply(rank)));
  }

  private <T> List<T> all(IntFunction<ListenableFuture<T>> call) {
    return Wire.get(Futures.allAsList(IntStream.range(0, ranks.size()).mapToObj(call).toList()));
  }
}
