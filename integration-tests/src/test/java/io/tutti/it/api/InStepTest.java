package io.tutti.it.api;

import static io.tutti.ReduceOp.SUM;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.tutti.Codec;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.RankFailedException;
import io.tutti.Tensor;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** A call that fails on one rank fails its group, so that no later call meets an earlier one. */
final class InStepTest extends OnBothClusters {
  private static final long SEED = Long.getLong("tutti.seed", 12);

  /** A rank that is not told of a failure times out, which no test here accepts. */
  private static final Duration PATIENCE = Duration.ofSeconds(20);

  @Test
  void everyPublicCallIsCovered() {
    assertThat(
            EveryCall.CLASSES.stream()
                .flatMap(type -> Arrays.stream(type.getDeclaredMethods()))
                .filter(method -> Modifier.isPublic(method.getModifiers()))
                .filter(method -> !EveryCall.EXEMPT.contains(name(method)))
                .map(InStepTest::signature))
        .containsExactlyInAnyOrderElementsOf(EveryCall.bySignature().keySet());
  }

  @Test
  void eachRequestOfEachCallFailsInTurn() throws Exception {
    try (Job job = job(2)) {
      Tripwire wire = new Tripwire(job.rank(0), SEED);
      EveryCall.bySignature()
          .forEach(
              (signature, calls) -> {
                for (Consumer<EveryCall> call : calls) {
                  int request = 0;
                  while (failsAt(job, wire, call, request, signature + ", request " + request)) {
                    request++;
                  }
                  // Only a named barrier asks nothing of its worker.
                  assertThat(request == 0)
                      .as(signature)
                      .isEqualTo(signature.endsWith("barrier(String)"));
                }
              });
    }
  }

  /** Refuses one request of rank 0, and returns false if the call has fewer. */
  private static boolean failsAt(
      Job job, Tripwire wire, Consumer<EveryCall> call, int request, String what) {
    List<Throwable> thrown =
        job.map(
            world -> {
              try (Group group = world.withTimeout(PATIENCE).duplicate()) {
                EveryCall calls = new EveryCall(group);
                group.barrier();
                if (world.rank() == 1) {
                  Throwable heard =
                      catchThrowable(
                          () -> {
                            call.accept(calls);
                            calls.useResult();
                            assertThat(sum(group)).isEqualTo(3);
                          });
                  world.barrier();
                  return heard;
                }
                wire.arm(request);
                Throwable own = catchThrowable(() -> call.accept(calls));
                if (wire.disarm()) {
                  assertThat(own).as(what).hasMessageContaining(Tripwire.MESSAGE);
                  // The peer must hear without this rank touching the group again.
                  world.barrier();
                  assertThatExceptionOfType(RankFailedException.class)
                      .as(what)
                      .isThrownBy(() -> sum(group));
                } else {
                  assertThat(own).as(what).isNull();
                  calls.useResult();
                  assertThat(sum(group)).as(what).isEqualTo(3);
                  world.barrier();
                }
                return own;
              }
            });
    Throwable heard = thrown.get(1);
    if (thrown.get(0) == null) {
      assertThat(heard).as(what).isNull();
      return false;
    }
    assertThat(heard).as(what).isNotNull();
    assertThat(Objects.requireNonNullElse(heard.getCause(), heard))
        .as(what)
        .isInstanceOf(RankFailedException.class);
    return true;
  }

  @Test
  void theNextCallIsRefusedAndTellsThePeersIfTheAbortWasNotSent() throws Exception {
    try (Job job = job(2)) {
      Tripwire wire = new Tripwire(job.rank(0), SEED);
      List<Group> groups = job.map(world -> world.withTimeout(PATIENCE).duplicate());
      CompletableFuture<Void> peer = groups.get(1).submit(Op.allReduce(new int[1], SUM));
      wire.dropAborts(true);
      wire.arm(0);
      assertThatThrownBy(() -> sum(groups.get(0))).hasMessage(Tripwire.MESSAGE);
      assertThatExceptionOfType(RankFailedException.class).isThrownBy(() -> sum(groups.get(0)));
      wire.dropAborts(false);
      assertThatExceptionOfType(RankFailedException.class).isThrownBy(() -> sum(groups.get(0)));
      assertThatThrownBy(peer::join)
          .hasCauseInstanceOf(RankFailedException.class)
          .hasMessageContaining(Tripwire.MESSAGE);
    }
  }

  @Test
  void aSecondThreadInAGroupsCollectivesIsRefusedAndTheGroupFails() {
    List<Consumer<Group>> calls =
        List.of(
            Group::barrier,
            InStepTest::sum,
            group -> group.objects(Codec.strings()).allGather("text"),
            group -> group.plan(Op.barrier()).run(1));
    try (Job job = job(2)) {
      for (Consumer<Group> call : calls) {
        expectClash(job, call, call);
      }
      expectClash(job, Group::duplicate, group -> group.split(0, 0));
    }
  }

  private static void expectClash(Job job, Consumer<Group> first, Consumer<Group> second) {
    List<Group> groups = job.map(world -> world.withTimeout(PATIENCE).duplicate());
    try (var threads = Executors.newCachedThreadPool()) {
      List<CompletableFuture<Throwable>> thrown =
          Stream.of(first, second)
              .map(
                  call ->
                      CompletableFuture.supplyAsync(
                          () -> catchThrowable(() -> call.accept(groups.get(0))), threads))
              .toList();
      assertThat(thrown.stream().map(CompletableFuture::join))
          .allMatch(each -> each.getMessage().contains("duplicate()"))
          .map(each -> each.getClass().getSimpleName())
          .containsExactlyInAnyOrder("IllegalStateException", "RankFailedException");
    }
    // A collective could meet the first thread's before the abort arrives.
    assertThatExceptionOfType(RankFailedException.class)
        .isThrownBy(() -> groups.get(1).barrier("never"));
  }

  @Test
  void messagesMayRunBesideABlockingCollectiveButASubmitMayNot() {
    try (Job job = job(2);
        var threads = Executors.newCachedThreadPool()) {
      Group world = job.rank(0);
      Tensor own = world.allocate(DType.INT32, 1);
      Tensor peers = job.rank(1).allocate(DType.INT32, 1);
      // The peer's message shows that the plan has begun, and its barrier that it has not ended.
      var plan = world.plan(Op.send(own, 1, 0), Op.barrier());
      var blocked = CompletableFuture.runAsync(() -> plan.run(1), threads);
      job.rank(1).recv(peers, 0, 0);

      world.objects(Codec.strings()).send("beside", 1, 1);
      assertThat(job.rank(1).objects(Codec.strings()).recv(0, 1).value()).isEqualTo("beside");
      var received = world.submit(Op.recv(world.allocate(DType.INT32, 1), 1, 2));
      job.rank(1).send(peers, 0, 2);
      assertThat(received.join().tag()).isEqualTo(2);

      assertThatIllegalStateException()
          .isThrownBy(() -> world.submit(Op.barrier()))
          .withMessageContaining("duplicate()");
      assertThatThrownBy(blocked::join).hasCauseInstanceOf(RankFailedException.class);
    }
  }

  @Test
  void aCallbackMayMakeTheNextCollective() {
    run(
        2,
        world -> {
          for (int round = 0; round < 50; round++) {
            assertThat(world.submit(Op.barrier()).thenApply(done -> sum(world)).join())
                .isEqualTo(3);
          }
        });
  }

  private static int sum(Group group) {
    int[] values = {group.rank() + 1};
    group.allReduce(values, SUM);
    return values[0];
  }

  private static String name(Method method) {
    return method.getDeclaringClass().getSimpleName() + "." + method.getName();
  }

  private static String signature(Method method) {
    return Arrays.stream(method.getParameterTypes())
        .map(Class::getSimpleName)
        .collect(joining(", ", name(method) + "(", ")"));
  }
}
