package io.tutti.it;

import static io.tutti.DType.FLOAT32;
import static io.tutti.DType.INT32;
import static io.tutti.ReduceOp.MAX;
import static io.tutti.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import io.tutti.Cluster;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.MismatchException;
import io.tutti.Op;
import io.tutti.OperationTimeoutException;
import io.tutti.RankFailedException;
import io.tutti.RankTask;
import io.tutti.Tensor;
import io.tutti.Tutti;
import io.tutti.TuttiException;
import io.tutti.it.faults.Sums;
import io.tutti.it.harness.Rig;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Living ranks that disagree, stay away, give up or leave: embedded, and on each transport. */
@ParameterizedClass
@ValueSource(strings = {"embedded", "auto", "tcp"})
final class DisagreementTest {
  @RegisterExtension static final Rig rig = new Rig();

  private static Cluster cluster;
  private static int jobs;

  @Parameter String setup;

  @BeforeParameterizedClassInvocation
  static void connect(String setup) {
    cluster =
        setup.equals("embedded")
            ? Tutti.local(2)
            : Tutti.connect(rig.daemons(2, "--transport", setup).address());
  }

  @AfterParameterizedClassInvocation
  static void disconnect() {
    cluster.close();
  }

  private Job job(int size) {
    return cluster.createJob(setup + "-" + ++jobs, size);
  }

  @Test
  void countsThatDifferAreBothShown() {
    for (int[] counts : new int[][] {{409_600, 409_598}, {1, 2}, {0, 1}}) {
      expectMismatch(
          world -> world.allReduce(world.allocate(FLOAT32, counts[world.rank()]), SUM),
          "x " + counts[0],
          "x " + counts[1]);
    }
  }

  @Test
  void typesReductionsAndOperationsThatDifferAreBothShown() {
    expectMismatch(
        world -> world.allReduce(world.allocate(world.rank() == 0 ? INT32 : FLOAT32, 8), SUM),
        "INT32",
        "FLOAT32");
    expectMismatch(
        world -> world.allReduce(world.allocate(INT32, 8), world.rank() == 0 ? SUM : MAX),
        "SUM",
        "MAX");
    expectMismatch(
        world -> {
          Tensor tensor = world.allocate(INT32, 8);
          world.run(world.rank() == 0 ? Op.broadcast(tensor, 0) : Op.allReduce(tensor, SUM));
        },
        "broadcast",
        "allReduce");
  }

  @Test
  void rootsThatDifferAreBothShown() {
    expectMismatch(
        world -> world.broadcast(world.allocate(INT32, 8), world.rank()), "root 0", "root 1");
    expectMismatch(
        world -> world.broadcast(world.allocate(INT32, 8), 1 - world.rank()), "root 0", "root 1");
  }

  @Test
  void aMessageMustFitItsReceive() {
    expectMismatch(world -> pass(world, world.allocate(INT32, 9 - world.rank())), "x 9", "x 8");
    expectMismatch(
        world -> pass(world, world.allocate(world.rank() == 0 ? INT32 : FLOAT32, 8)),
        "INT32",
        "FLOAT32");
  }

  private static void pass(Group world, Tensor tensor) {
    Op<?> part = world.rank() == 0 ? Op.send(tensor, 1, 0) : Op.recv(tensor, 0, 0);
    world.run(part);
  }

  /** A rank whose part was done hears at its next call. Its other groups go on. */
  private void expectMismatch(RankTask task, String... shown) {
    try (Job job = job(2)) {
      job.run(
          world -> {
            Group spoiled = world.duplicate();
            Throwable first =
                catchThrowable(
                    () -> {
                      task.run(spoiled);
                      spoiled.barrier();
                    });
            for (Throwable thrown : List.of(first, catchThrowable(spoiled::barrier))) {
              assertThat(thrown)
                  .isInstanceOf(MismatchException.class)
                  .hasMessageContaining(setup + "-" + jobs)
                  .hasMessageContainingAll(shown);
            }
            Sums.check(world, 8, 0);
          });
    }
  }

  @Test
  void aBadArgumentLeavesTheGroupUsableAndAClosedHandleIsRefused() {
    Job job = job(2);
    Group first = job.rank(0);
    Tensor tensor = first.allocate(INT32, 1);
    assertThatIllegalArgumentException().isThrownBy(() -> first.broadcast(tensor, 2));
    job.run(world -> Sums.check(world, 8, 0));
    job.close();
    assertThatIllegalStateException().isThrownBy(first::barrier);
    assertThatIllegalStateException().isThrownBy(tensor::toIntArray);
    try (Job next = job(2)) {
      next.run(world -> Sums.check(world, 8, 0));
    }
  }

  @Test
  void aRankThatNeverCallsIsNamed() {
    try (Job job = job(3)) {
      Group impatient = job.rank(0).withTimeout(Duration.ofMillis(300));
      assertThat(catchThrowableOfType(OperationTimeoutException.class, impatient::barrier))
          .hasMessageContaining("barrier")
          .satisfies(late -> assertThat(late.missingRanks()).containsExactlyInAnyOrder(1, 2));
      assertThatThrownBy(job.rank(0)::barrier).isInstanceOf(OperationTimeoutException.class);
    }
  }

  @Test
  void aRankThatAbortsOrClosesIsNamed() {
    expectRankOneToFail(world -> world.abort(new Exception("out of patience")), "out of patience");
    expectRankOneToFail(Group::close, "closed");
  }

  @Test
  void cancellingOrInterruptingAbortsTheGroup() {
    expectRankOneToFail(
        world ->
            assertThat(world.submit(Op.send(world.allocate(INT32, 1 << 20), 0, 0)).cancel(true))
                .isTrue(),
        "cancel");
    expectRankOneToFail(
        world -> {
          Tensor tensor = world.allocate(INT32, 1);
          Thread caller = Thread.currentThread();
          Thread.ofPlatform()
              .start(
                  () -> {
                    await().until(() -> caller.getState().name().endsWith("WAITING"));
                    caller.interrupt();
                  });
          assertThatThrownBy(() -> world.recv(tensor, 0, 0)).isInstanceOf(TuttiException.class);
          assertThat(Thread.interrupted()).isTrue();
        },
        "interrupted");
  }

  private void expectRankOneToFail(RankTask deed, String shown) {
    try (Job job = job(3)) {
      job.run(
          world -> {
            if (world.rank() == 1) {
              deed.run(world);
              return;
            }
            assertThat(catchThrowableOfType(RankFailedException.class, world::barrier))
                .hasMessageContaining(shown)
                .satisfies(failed -> assertThat(failed.failedRanks()).containsExactly(1));
          });
    }
  }

  @Test
  void oneJobReachesNeitherTheTensorsNorTheStoreOfAnother() {
    try (Job own = job(1);
        Job other = job(1)) {
      Tensor secret = other.rank(0).allocate(INT32, 4).fill(7);
      Group group = own.rank(0);
      assertThatIllegalArgumentException().isThrownBy(() -> group.allReduce(secret, SUM));
      assertThatIllegalArgumentException().isThrownBy(() -> group.send(secret, 0, 0));
      secret.close();
      assertThat(group.allocate(INT32, 4).toIntArray()).containsOnly(0);

      other.rank(0).store().set("key", new byte[] {1});
      assertThat(group.store().keys("")).isEmpty();
    }
  }
}
