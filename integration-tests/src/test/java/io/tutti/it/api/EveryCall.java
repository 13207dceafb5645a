package io.tutti.it.api;

import static io.tutti.DType.FLOAT16;
import static io.tutti.DType.INT32;
import static io.tutti.ReduceOp.AVG;
import static io.tutti.ReduceOp.SUM;
import static java.util.Map.entry;

import com.google.common.primitives.Bytes;
import io.tutti.ArrayRange;
import io.tutti.Codec;
import io.tutti.Group;
import io.tutti.Nested;
import io.tutti.ObjectChannel;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.Tensor;
import io.tutti.TensorLists;
import io.tutti.Uneven;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;

/** One use of each public call that involves other ranks, in a group of two. */
final class EveryCall {
  static final List<Class<?>> CLASSES =
      List.of(
          Group.class,
          Op.class,
          Plan.class,
          ObjectChannel.class,
          Nested.class,
          Uneven.class,
          TensorLists.class);

  /**
   * The methods that leave no rank waiting if they fail. A failed shrink or restore may be
   * repeated.
   */
  static final Set<String> EXEMPT =
      Set.of(
          "Group.abort",
          "Group.allocate",
          "Group.close",
          "Group.isDraining",
          "Group.isReplacement",
          "Group.objects",
          "Group.plan",
          "Group.rank",
          "Group.restore",
          "Group.shrink",
          "Group.size",
          "Group.store",
          "Group.toString",
          "Group.waitingReplacements",
          "Group.withTimeout",
          "Group.onStream",
          "Group.worldRanks",
          "Group.wrap",
          "Nested.close",
          "Nested.of",
          "Nested.tensor",
          "Nested.toString",
          "Nested.value",
          "Plan.close");

  private static final long[] COUNTS = {1, 1};

  private final Group group;
  private final Tensor one;
  private final Tensor two;
  private final Tensor otherTwo;
  private final List<Tensor> halves;
  private final Nested nested;
  private final ObjectChannel<byte[]> objects;
  private final Plan plan;
  private Runnable resultsUse = () -> {};

  /** Makes all that the calls need, so that only they remain to be made. */
  EveryCall(Group group) {
    this.group = group;
    one = group.allocate(INT32, 1);
    two = group.allocate(INT32, 2);
    otherTwo = group.allocate(INT32, 2);
    halves = List.of(group.allocate(FLOAT16, 2), group.allocate(FLOAT16, 2));
    nested = Nested.of(List.of(one, halves));
    objects = group.objects(Codec.bytes());
    plan = group.plan(Op.allReduce(new int[1], SUM), Op.barrier());
  }

  /** Returns the calls, by their methods' signatures. One made from an {@link Op} comes twice. */
  static Map<String, List<Consumer<EveryCall>>> bySignature() {
    Map<String, List<Consumer<EveryCall>>> calls = new TreeMap<>();
    direct().forEach((signature, call) -> calls.put(signature, List.of(call)));
    operations()
        .forEach(
            (signature, op) ->
                calls.put(
                    signature,
                    List.of(
                        it -> it.group.run(op.apply(it)),
                        it -> it.group.submit(op.apply(it)).join())));
    return calls;
  }

  /** Uses the group that a call derived, in which nobody may wait for a rank that never entered. */
  void useResult() {
    resultsUse.run();
  }

  private static Map<String, Consumer<EveryCall>> direct() {
    return Map.ofEntries(
        entry("Group.send(Tensor, int, int)", it -> it.message(0)),
        entry("Group.recv(Tensor, int, int)", it -> it.message(1)),
        entry(
            "Group.sendRecv(Tensor, int, Tensor, int, int)",
            it -> it.group.sendRecv(it.two, it.other(), it.otherTwo, it.other(), 0)),
        entry("Group.probe(int, int)", it -> it.group.probe(it.other(), 0)),
        entry(
            "Group.reduce(Tensor, Tensor, ReduceOp, int)",
            it -> it.group.reduce(it.two, it.otherTwo, SUM, 0)),
        entry(
            "Group.allReduce(Tensor, Tensor, ReduceOp)",
            it -> it.group.allReduce(it.two, it.otherTwo, SUM)),
        entry("Group.allReduce(double, ReduceOp)", it -> it.group.allReduce(1.0, SUM)),
        entry("Group.allReduce(long, ReduceOp)", it -> it.group.allReduce(1L, SUM)),
        entry("Group.scan(Tensor, ReduceOp)", it -> it.group.scan(it.one, SUM)),
        entry("Group.exclusiveScan(Tensor, ReduceOp)", it -> it.group.exclusiveScan(it.one, SUM)),
        entry("Group.splitByHost()", it -> it.keep(it.group.splitByHost(), Op.barrier())),
        entry("Group.barrier()", it -> it.group.barrier()),
        entry("Group.barrier(String)", it -> it.group.barrier("name")),
        entry("Group.broadcast(Tensor, int)", it -> it.group.broadcast(it.one, 0)),
        entry("Group.broadcast(ArrayRange, int)", it -> it.group.broadcast(ints(1), 0)),
        entry("Group.reduce(Tensor, ReduceOp, int)", it -> it.group.reduce(it.one, SUM, 0)),
        entry("Group.allReduce(Tensor, ReduceOp)", it -> it.group.allReduce(it.one, SUM)),
        entry(
            "Group.allReduce(ArrayRange, ReduceOp)",
            it -> it.group.allReduce(ArrayRange.of(new boolean[1]), SUM)),
        entry("Group.allReduce(float[], ReduceOp)", it -> it.group.allReduce(new float[1], SUM)),
        entry("Group.allReduce(double[], ReduceOp)", it -> it.group.allReduce(new double[1], SUM)),
        entry("Group.allReduce(int[], ReduceOp)", it -> it.group.allReduce(new int[1], SUM)),
        entry("Group.allReduce(long[], ReduceOp)", it -> it.group.allReduce(new long[1], SUM)),
        entry("Group.gather(Tensor, Tensor, int)", it -> it.group.gather(it.one, it.two, 0)),
        entry("Group.scatter(Tensor, Tensor, int)", it -> it.group.scatter(it.two, it.one, 0)),
        entry("Group.allGather(Tensor, Tensor)", it -> it.group.allGather(it.one, it.two)),
        entry(
            "Group.allGather(ArrayRange, ArrayRange)", it -> it.group.allGather(ints(1), ints(2))),
        entry(
            "Group.reduceScatter(Tensor, Tensor, ReduceOp)",
            it -> it.group.reduceScatter(it.two, it.one, SUM)),
        entry("Group.allToAll(Tensor, Tensor)", it -> it.group.allToAll(it.two, it.otherTwo)),
        entry("Group.run(Op)", it -> it.group.run(Op.barrier())),
        entry("Group.submit(Op)", it -> it.group.submit(Op.barrier()).join()),
        entry("Group.subgroup(int[])", it -> it.keep(it.group.subgroup(1, 0), Op.barrier("in"))),
        entry("Group.split(int, int)", it -> it.keep(it.group.split(0, 0), Op.barrier())),
        entry(
            "Group.subgroup(String, int[])",
            it -> it.keep(it.group.subgroup("pair", 1, 0), Op.barrier())),
        entry(
            "Group.split(int, int, String)",
            it -> it.keep(it.group.split(0, 0, "half"), Op.barrier())),
        entry("Group.duplicate(String)", it -> it.keep(it.group.duplicate("copy"), Op.barrier())),
        entry("Group.duplicate()", it -> it.keep(it.group.duplicate(), Op.barrier())),
        entry("Plan.run(long)", it -> it.plan.run(2)),
        entry("Plan.submit(long)", it -> it.plan.submit(2).join()),
        entry("ObjectChannel.send(Object, int, int)", it -> it.object(0)),
        entry("ObjectChannel.recv(int, int)", it -> it.object(1)),
        entry("ObjectChannel.broadcast(Object, int)", it -> it.objects.broadcast(bytes(), 0)),
        entry("ObjectChannel.gather(Object, int)", it -> it.objects.gather(bytes(), 0)),
        entry("ObjectChannel.allGather(Object)", it -> it.objects.allGather(bytes())),
        entry(
            "ObjectChannel.scatter(List, int)",
            it -> it.objects.scatter(Collections.nCopies(2, bytes()), 0)),
        entry(
            "ObjectChannel.allToAll(List)",
            it -> it.objects.allToAll(Collections.nCopies(2, bytes()))),
        entry(
            "ObjectChannel.allReduce(Object, BinaryOperator)",
            it -> it.objects.allReduce(bytes(), Bytes::concat)),
        entry(
            "ObjectChannel.reduce(Object, BinaryOperator, int)",
            it -> it.objects.reduce(bytes(), Bytes::concat, 0)),
        entry("Nested.allReduce(Group, ReduceOp)", it -> it.nested.allReduce(it.group, SUM)),
        entry("Nested.reduce(Group, ReduceOp, int)", it -> it.nested.reduce(it.group, SUM, 0)),
        entry("Nested.stack(Group)", it -> it.nested.stack(it.group)),
        entry("Nested.stack(Group, int)", it -> it.nested.stack(it.group, 0)),
        entry("Nested.cat(Group)", it -> it.nested.cat(it.group)),
        entry("Nested.cat(Group, int)", it -> it.nested.cat(it.group, 0)),
        entry("Uneven.gather(Group, Tensor, int)", it -> Uneven.gather(it.group, it.one, 0)),
        entry(
            "Uneven.allToAll(Group, Tensor, long[])",
            it -> Uneven.allToAll(it.group, it.two, COUNTS)),
        entry("Uneven.allGather(Group, Tensor)", it -> Uneven.allGather(it.group, it.one)));
  }

  private static Map<String, Function<EveryCall, Op<?>>> operations() {
    return Map.ofEntries(
        entry("Op.send(Tensor, int, int)", it -> it.messageOp(0)),
        entry("Op.recv(Tensor, int, int)", it -> it.messageOp(1)),
        entry(
            "Op.sendRecv(Tensor, int, Tensor, int, int)",
            it -> Op.sendRecv(it.two, it.other(), it.otherTwo, it.other(), 0)),
        entry("Op.all(Op[])", it -> Op.all(it.messageOp(0), Op.allReduce(it.two, SUM))),
        entry(
            "Op.all(List)",
            it -> Op.all(List.of(it.messageOp(1), TensorLists.allReduceReplicas(it.halves, AVG)))),
        entry(
            "Op.reduce(Tensor, Tensor, ReduceOp, int)",
            it -> Op.reduce(it.two, it.otherTwo, SUM, 0)),
        entry(
            "Op.allReduce(Tensor, Tensor, ReduceOp)", it -> Op.allReduce(it.two, it.otherTwo, SUM)),
        entry("Op.scan(Tensor, ReduceOp)", it -> Op.scan(it.one, SUM)),
        entry("Op.exclusiveScan(Tensor, ReduceOp)", it -> Op.exclusiveScan(it.one, SUM)),
        entry("Op.barrier()", it -> Op.barrier()),
        entry("Op.barrier(String)", it -> Op.barrier("name")),
        entry("Op.broadcast(Tensor, int)", it -> Op.broadcast(it.one, 0)),
        entry("Op.reduce(Tensor, ReduceOp, int)", it -> Op.reduce(it.one, SUM, 0)),
        entry("Op.allReduce(Tensor, ReduceOp)", it -> Op.allReduce(it.one, SUM)),
        entry("Op.allReduce(float[], ReduceOp)", it -> Op.allReduce(new float[1], SUM)),
        entry("Op.allReduce(double[], ReduceOp)", it -> Op.allReduce(new double[1], SUM)),
        entry("Op.allReduce(int[], ReduceOp)", it -> Op.allReduce(new int[1], SUM)),
        entry("Op.allReduce(long[], ReduceOp)", it -> Op.allReduce(new long[1], SUM)),
        entry("Op.gather(Tensor, Tensor, int)", it -> Op.gather(it.one, it.two, 0)),
        entry("Op.scatter(Tensor, Tensor, int)", it -> Op.scatter(it.two, it.one, 0)),
        entry("Op.allGather(Tensor, Tensor)", it -> Op.allGather(it.one, it.two)),
        entry(
            "Op.reduceScatter(Tensor, Tensor, ReduceOp)",
            it -> Op.reduceScatter(it.two, it.one, SUM)),
        entry("Op.allToAll(Tensor, Tensor)", it -> Op.allToAll(it.two, it.otherTwo)),
        entry("Op.copy(Tensor, Tensor)", it -> Op.copy(it.two, it.otherTwo)),
        entry(
            "Uneven.gather(Tensor, Tensor, long[], int)",
            it -> Uneven.gather(it.one, it.two, COUNTS, 0)),
        entry(
            "Uneven.scatter(Tensor, Tensor, long[], int)",
            it -> Uneven.scatter(it.two, it.one, COUNTS, 0)),
        entry(
            "Uneven.allGather(Tensor, Tensor, long[])",
            it -> Uneven.allGather(it.one, it.two, COUNTS)),
        entry(
            "Uneven.reduceScatter(Tensor, Tensor, long[], ReduceOp)",
            it -> Uneven.reduceScatter(it.two, it.one, COUNTS, SUM)),
        entry(
            "Uneven.allToAll(Tensor, long[], Tensor, long[])",
            it -> Uneven.allToAll(it.two, COUNTS, it.otherTwo, COUNTS)),
        entry(
            "TensorLists.gather(Tensor, List, int)",
            it -> TensorLists.gather(it.one, ones(it.two), 0)),
        entry(
            "TensorLists.scatter(List, Tensor, int)",
            it -> TensorLists.scatter(ones(it.two), it.one, 0)),
        entry(
            "TensorLists.allGather(Tensor, List)",
            it -> TensorLists.allGather(it.one, ones(it.two))),
        entry(
            "TensorLists.reduceScatter(List, Tensor, ReduceOp)",
            it -> TensorLists.reduceScatter(ones(it.two), it.one, SUM)),
        entry(
            "TensorLists.allToAll(List, List)",
            it -> TensorLists.allToAll(ones(it.two), ones(it.otherTwo))),
        entry(
            "TensorLists.broadcastReplicas(List, int)",
            it -> TensorLists.broadcastReplicas(it.halves, 0)),
        entry(
            "TensorLists.allReduceReplicas(List, ReduceOp)",
            it -> TensorLists.allReduceReplicas(it.halves, AVG)),
        entry(
            "TensorLists.allReduceCoalesced(List, ReduceOp)",
            it -> TensorLists.allReduceCoalesced(List.of(it.one, it.halves.get(0)), SUM)));
  }

  private int other() {
    return 1 - group.rank();
  }

  private void message(int sender) {
    if (group.rank() == sender) {
      group.send(one, 1 - sender, 0);
    } else {
      group.recv(one, sender, 0);
    }
  }

  private Op<?> messageOp(int sender) {
    return group.rank() == sender ? Op.send(one, 1 - sender, 0) : Op.recv(one, sender, 0);
  }

  /** The object takes two pieces. */
  private void object(int sender) {
    if (group.rank() == sender) {
      objects.send(new byte[1 << 20], 1 - sender, 0);
    } else {
      objects.recv(sender, 0);
    }
  }

  private void keep(Group derived, Op<Void> firstCall) {
    resultsUse =
        () -> {
          try (derived) {
            derived.run(firstCall);
          }
        };
  }

  private static List<Tensor> ones(Tensor two) {
    return List.of(two.slice(0, 1), two.slice(1, 1));
  }

  private static ArrayRange ints(int count) {
    return ArrayRange.of(new int[count]);
  }

  /** More than the scratch memory that the lengths took. */
  private static byte[] bytes() {
    return new byte[5000];
  }
}
