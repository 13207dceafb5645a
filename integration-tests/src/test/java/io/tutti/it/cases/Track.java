package io.tutti.it.cases;

import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.internal.spi.Kind;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.stream.IntStream;

/**
 * One thread's share of a random program, with the results of running it sequentially.
 *
 * <p>Each rank has one tensor, divided into slots. Operations work on slices of those, so each
 * reads what earlier ones wrote, and overwrites what a slower rank may still be fetching.
 */
final class Track {
  private static final int BATCHES = 20;
  private static final int MOST_STEPS = 3;
  private static final int SLOTS = 2 * MOST_STEPS;
  private static final int MOST_SHIFT = 3;
  private static final int KIB = 1024;
  private static final int SLOT_BYTES_OF_ALL_RANKS = 2560 * KIB;
  private static final List<Kind> KINDS =
      Arrays.stream(Kind.values())
          .filter(kind -> kind.collective() || kind == Kind.SEND || kind == Kind.COPY)
          .toList();

  private enum Mode {
    BLOCKING,
    SUBMITTED,
    PLANNED,
    PLAN_SUBMITTED
  }

  /** An operation on slices that start at these elements. A message goes from root to receiver. */
  private record Step(Collective call, int in, int out, int receiver, int tag) {}

  /** Steps on one group, and what each member then finds in each step's output. */
  private record Batch(
      int group, Mode mode, int times, List<Step> steps, List<List<byte[]>> outputs) {}

  private final SplittableRandom random;
  private final DType type;
  private final int slotCount;

  /** World ranks: of a duplicate, a subgroup and the two halves of a split. */
  private final List<List<Integer>> memberships;

  private final List<byte[]> initial;
  private final List<byte[]> memory;
  private final List<Batch> batches;
  private int lastTag;

  Track(int size, SplittableRandom random) {
    this.random = random;
    type = pick(List.of(DType.values()));
    slotCount = SLOT_BYTES_OF_ALL_RANKS / size / type.bytes();
    List<Integer> some = shuffled(size).subList(0, random.nextInt(1, size + 1));
    List<Integer> split = shuffled(size);
    memberships =
        List.of(
            Model.each(size, rank -> rank),
            some,
            split.subList(0, size / 2),
            split.subList(size / 2, size));
    initial = Model.each(size, _ -> Model.random(type, SLOTS * slotCount, random));
    memory = initial.stream().map(byte[]::clone).toList();
    batches = Model.each(BATCHES, _ -> drawBatch());
  }

  private Batch drawBatch() {
    int group = pick(List.of(0, 0, 0, 0, 1, 1, 2, 3));
    List<Integer> members = memberships.get(group);
    Mode mode = pick(List.of(Mode.values()));
    int times = mode == Mode.PLANNED || mode == Mode.PLAN_SUBMITTED ? random.nextInt(1, 4) : 1;
    List<Integer> disjoint = shuffled(SLOTS);
    List<Step> steps = new ArrayList<>();
    for (int index = random.nextInt(MOST_STEPS); index >= 0; index--) {
      // Outstanding operations own their tensors; those that run in order may share them.
      List<Integer> slots =
          mode == Mode.SUBMITTED ? disjoint.subList(2 * index, SLOTS) : shuffled(MOST_STEPS);
      steps.add(drawStep(members.size(), slots.get(0), slots.get(1)));
    }
    for (int time = 0; time < times; time++) {
      steps.forEach(step -> simulate(step, members));
    }
    List<List<byte[]>> outputs =
        Model.each(
            members.size(),
            rank ->
                steps.stream()
                    .map(step -> load(members.get(rank), step.out(), step.call().outCount(rank)))
                    .toList());
    return new Batch(group, mode, times, steps, outputs);
  }

  private Step drawStep(int size, int inSlot, int outSlot) {
    Kind kind = pick(KINDS.stream().filter(any -> any != Kind.SEND || size > 1).toList());
    int root = random.nextInt(size);
    Collective unit = new Collective(kind, type, 1, drawReduction(), root, size);
    int blocks = Math.max(unit.inCount(root), unit.outCount(root));
    int count = drawCount(size, (slotCount - MOST_SHIFT) / blocks);
    int out = outSlot * slotCount + random.nextInt(MOST_SHIFT + 1);
    int in = inSlot * slotCount + random.nextInt(MOST_SHIFT + 1);
    return new Step(
        new Collective(kind, type, count, unit.reduction(), root, size),
        Collective.isInPlace(kind) ? out : in,
        out,
        (root + random.nextInt(1, Math.max(2, size))) % size,
        ++lastTag);
  }

  /** Floats never sum or multiply here: repeated, that ends in NaNs, whose bits are unspecified. */
  private ReduceOp drawReduction() {
    List<ReduceOp> choices = new ArrayList<>(List.of(ReduceOp.values()));
    if (Model.FLOATS.contains(type)) {
      choices = List.of(ReduceOp.AVG, ReduceOp.AVG, ReduceOp.MIN, ReduceOp.MAX);
    } else if (type == DType.BOOL) {
      choices.remove(ReduceOp.AVG);
    }
    return pick(choices);
  }

  /** Returns a count at, or next to, a size at which the engine changes its way of working. */
  private int drawCount(int size, int most) {
    List<Integer> thresholds =
        IntStream.of(
                0,
                24,
                4 * KIB,
                4 * KIB * size,
                8 * KIB,
                16 * KIB,
                16 * KIB * size,
                128 * KIB,
                256 * KIB,
                256 * KIB * size,
                512 * KIB / size / size,
                1024 * KIB)
            .map(bytes -> bytes / type.bytes())
            .filter(count -> count < most)
            .boxed()
            .toList();
    return Math.max(0, pick(thresholds) + random.nextInt(-1, 2));
  }

  private void simulate(Step step, List<Integer> members) {
    Collective call = step.call();
    List<byte[]> inputs =
        Model.each(call.size(), rank -> load(members.get(rank), step.in(), call.inCount(rank)));
    if (call.kind() == Kind.SEND) {
      store(members.get(step.receiver()), step.out(), inputs.get(call.root()));
      return;
    }
    List<byte[]> outputs = call.kind() == Kind.COPY ? inputs : Model.outputs(call, inputs);
    for (int rank = 0; rank < call.size(); rank++) {
      store(members.get(rank), step.out(), outputs.get(rank));
    }
  }

  private byte[] load(int worldRank, int start, int count) {
    int width = type.bytes();
    return Arrays.copyOfRange(memory.get(worldRank), start * width, (start + count) * width);
  }

  private void store(int worldRank, int start, byte[] bytes) {
    System.arraycopy(bytes, 0, memory.get(worldRank), start * type.bytes(), bytes.length);
  }

  /** Makes a rank's groups, in the order of the memberships, with null where it is no member. */
  List<Group> groups(Group world) {
    int rank = world.rank();
    int[] some = memberships.get(1).stream().mapToInt(Integer::intValue).toArray();
    int half = memberships.get(2).contains(rank) ? 2 : 3;
    Group[] groups = new Group[memberships.size()];
    groups[0] = world.duplicate();
    groups[1] = memberships.get(1).contains(rank) ? world.subgroup(some) : null;
    groups[half] = world.split(half, memberships.get(half).indexOf(rank));
    return Arrays.asList(groups);
  }

  /** Runs a rank's part and checks it. */
  void follow(Group world, List<Group> groups, BiFunction<DType, Long, Tensor> tensors) {
    try (Tensor tensor = tensors.apply(type, (long) SLOTS * slotCount)) {
      tensor.write(0, ByteBuffer.wrap(initial.get(world.rank())).order(ByteOrder.LITTLE_ENDIAN));
      for (Batch batch : batches) {
        if (groups.get(batch.group()) != null) {
          run(batch, groups.get(batch.group()), tensor);
        }
      }
      Expect.holds(tensor, memory.get(world.rank()), "rank " + world.rank() + " at the end");
    } catch (RuntimeException | AssertionError e) {
      // The other ranks' threads would wait for this one until their deadline.
      groups.stream().filter(Objects::nonNull).forEach(group -> group.abort(e));
      throw e;
    }
  }

  private static void run(Batch batch, Group group, Tensor tensor) {
    int rank = group.rank();
    List<Op<?>> ops = new ArrayList<>();
    batch.steps().forEach(step -> ops.addAll(ops(step, rank, tensor)));
    if (batch.mode() == Mode.BLOCKING || ops.isEmpty()) {
      ops.forEach(group::run);
    } else if (batch.mode() == Mode.SUBMITTED) {
      CompletableFuture.allOf(ops.stream().map(group::submit).toArray(CompletableFuture[]::new))
          .join();
    } else {
      try (Plan plan = group.plan(ops)) {
        if (batch.mode() == Mode.PLANNED) {
          plan.run(batch.times());
        } else {
          plan.submit(batch.times()).join();
        }
      }
    }
    for (int index = 0; index < batch.steps().size(); index++) {
      Step step = batch.steps().get(index);
      Expect.holds(
          tensor.slice(step.out(), step.call().outCount(rank)),
          batch.outputs().get(rank).get(index),
          "rank %d after step %d of %s %s".formatted(rank, index, batch.mode(), batch.steps()));
    }
  }

  private static List<Op<?>> ops(Step step, int rank, Tensor tensor) {
    Collective call = step.call();
    Tensor in = tensor.slice(step.in(), call.inCount(rank));
    Tensor out = tensor.slice(step.out(), call.outCount(rank));
    if (call.kind() != Kind.SEND) {
      return List.of(call.kind() == Kind.COPY ? Op.copy(in, out) : call.op(rank, in, out));
    } else if (rank == call.root()) {
      return List.of(Op.send(in, step.receiver(), step.tag()));
    }
    int source = step.tag() % 2 == 0 ? call.root() : Group.ANY_SOURCE;
    return rank == step.receiver() ? List.of(Op.recv(out, source, step.tag())) : List.of();
  }

  private List<Integer> shuffled(int count) {
    List<Integer> numbers = new ArrayList<>(Model.each(count, number -> number));
    Collections.shuffle(numbers, random);
    return numbers;
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
