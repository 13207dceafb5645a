package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.Codec;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.MismatchException;
import io.tutti.ObjectChannel;
import io.tutti.ObjectChannel.Message;
import io.tutti.Tensor;
import io.tutti.TensorData;
import io.tutti.TuttiException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.function.BinaryOperator;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

final class ObjectsTest extends OnBothClusters {
  private static final Codec<String> PICKY =
      Codec.of(
          text -> {
            if (text.equals("bad")) {
              throw new IOException("refused");
            }
            return Codec.strings().encode(text);
          },
          Codec.strings()::decode);

  @Test
  void collectivesCarryObjectsOfAnyLength() {
    List<String> texts = List.of("", "größe", "x".repeat(3 << 20));
    run(
        3,
        world -> {
          ObjectChannel<String> strings = world.objects(Codec.strings());
          String own = texts.get(world.rank());
          assertThat(strings.allGather(own)).isEqualTo(texts);
          assertThat(strings.allToAll(texts.stream().map(text -> world.rank() + text).toList()))
              .isEqualTo(List.of(0 + own, 1 + own, 2 + own));
          for (int root = 0; root < 3; root++) {
            boolean isRoot = world.rank() == root;
            assertThat(strings.broadcast(isRoot ? own : null, root)).isEqualTo(texts.get(root));
            assertThat(strings.gather(own, root)).isEqualTo(isRoot ? texts : List.of());
            assertThat(strings.scatter(isRoot ? texts : null, root)).isEqualTo(own);
          }
          Tensor tensor = world.allocate(DType.FLOAT16, 2, world.rank()).fill(1.5);
          TensorData data = world.objects(Codec.tensors()).broadcast(TensorData.of(tensor), 2);
          Tensor copy = data.toTensor(world, Device.cpu());
          assertThat(copy.shape()).containsExactly(2, 2);
          assertThat(copy.toFloatArray()).containsOnly(1.5f);
        });
  }

  @Test
  void aFailingEncoderReachesEveryRankAndTheGroupGoesOn() {
    run(
        2,
        world -> {
          ObjectChannel<String> picky = world.objects(PICKY);
          String own = world.rank() == 1 ? "bad" : "good";
          List<ThrowingCallable> calls =
              List.of(
                  () -> picky.allGather(own),
                  () -> picky.gather(own, 0),
                  () -> picky.allToAll(List.of(own, "good")),
                  () -> picky.allReduce(own, String::concat),
                  () -> picky.reduce(own, String::concat, 0),
                  () -> picky.broadcast(own, 1),
                  () -> picky.scatter(List.of("good", own), 1),
                  world.rank() == 1 ? () -> picky.send(own, 0, 4) : () -> picky.recv(1, 4));
          for (ThrowingCallable call : calls) {
            assertThatThrownBy(call)
                .isExactlyInstanceOf(TuttiException.class)
                .hasMessageContaining(world.rank() == 1 ? "refused" : "rank 1 could not encode");
          }
          assertThat(picky.allGather("good")).containsExactly("good", "good");
        });
  }

  @Test
  void aFoldGoesFromTheLeftAndIsEqualOnEveryRank() {
    run(
        3,
        world -> {
          ObjectChannel<String> strings = world.objects(Codec.strings());
          String own = "abc".substring(world.rank(), world.rank() + 1);
          BinaryOperator<String> bracket = (left, right) -> "(" + left + right + ")";
          assertThat(strings.allReduce(own, bracket)).isEqualTo("((ab)c)");
          assertThat(strings.reduce(own, bracket, 1))
              .isEqualTo(world.rank() == 1 ? "((ab)c)" : null);
          assertThat(strings.allReduce(own, (left, right) -> left + world.rank())).isEqualTo("a00");
          assertThat(world.subgroup(world.rank()).objects(PICKY).allReduce(own, bracket))
              .isEqualTo(own);

          byte[] mine = {(byte) (world.rank() + 1)};
          BinaryOperator<byte[]> addInPlace =
              (left, right) -> {
                left[0] += right[0];
                return left;
              };
          assertThat(world.objects(Codec.bytes()).allReduce(mine, addInPlace)).containsExactly(6);
          assertThat(mine).containsExactly(world.rank() + 1);
        });
  }

  @Test
  void aFailingFoldReachesEveryRankAndTheGroupGoesOn() {
    Map<String, BinaryOperator<String>> folds =
        new TreeMap<>(
            Map.of(
                "NumberFormatException", (left, right) -> "" + Integer.parseInt(right),
                "result is null", (left, right) -> null,
                "unsound",
                    (left, right) -> {
                      throw new AssertionError("unsound");
                    }));
    run(
        3,
        world -> {
          ObjectChannel<String> picky = world.objects(PICKY);
          folds.forEach(
              (cause, fold) -> {
                assertThatThrownBy(() -> picky.allReduce("x", fold))
                    .hasMessageContaining(world.rank() == 0 ? cause : "rank 0 could not fold");
                assertThatThrownBy(() -> picky.reduce("x", fold, 2))
                    .hasMessageContaining(world.rank() == 2 ? cause : "rank 2 could not fold");
              });
          assertThatThrownBy(() -> picky.allReduce("x", (left, right) -> "bad"))
              .isExactlyInstanceOf(TuttiException.class)
              .hasMessageContaining(world.rank() == 0 ? "refused" : "rank 0 could not fold");
          assertThat(picky.allReduce("x", String::concat)).isEqualTo("xxx");

          // In the same group, the mismatch could fail a slower rank's previous call.
          ObjectChannel<String> apart = world.duplicate().objects(PICKY);
          ThrowingCallable call =
              world.rank() == 1
                  ? () -> apart.gather("x", 0)
                  : () -> apart.allReduce("x", String::concat);
          assertThatExceptionOfType(MismatchException.class)
              .isThrownBy(call)
              .withMessageContainingAll(
                  "rank 1 called gather(objects, root 0)", "called allReduce(objects)");
        });
  }

  @Test
  void concurrentWildcardReceivesGetWholeObjects() {
    int[] lengths = {0, 17, (1 << 20) - 16, (1 << 20) - 15, 2_500_000, 2_500_001};
    try (Job job = job(3);
        var threads = Executors.newCachedThreadPool()) {
      List<CompletableFuture<Void>> sends = new ArrayList<>();
      List<CompletableFuture<Message<byte[]>>> receives = new ArrayList<>();
      List<String> expected = new ArrayList<>();
      ObjectChannel<byte[]> receiver = job.rank(0).objects(Codec.bytes());
      for (int source = 0; source < 3; source++) {
        ObjectChannel<byte[]> sender = job.rank(source).objects(Codec.bytes());
        for (int length : lengths) {
          byte[] value = noise(source, length);
          sends.add(CompletableFuture.runAsync(() -> sender.send(value, 0, length % 2), threads));
          receives.add(
              CompletableFuture.supplyAsync(
                  () -> receiver.recv(Group.ANY_SOURCE, Group.ANY_TAG), threads));
          expected.add(source + " " + length % 2 + " " + length);
        }
      }
      sends.forEach(CompletableFuture::join);
      assertThat(receives.stream().map(CompletableFuture::join))
          .allMatch(it -> Arrays.equals(it.value(), noise(it.source(), it.value().length)))
          .map(it -> it.source() + " " + it.tag() + " " + it.value().length)
          .containsExactlyInAnyOrderElementsOf(expected);
    }
  }

  @Test
  void aTensorIsNotTakenForAnObject() {
    try (Job job = job(2)) {
      job.rank(1).send(job.rank(1).allocate(DType.UINT8, 40), 0, 0);
      ObjectChannel<byte[]> bytes = job.rank(0).objects(Codec.bytes());
      assertThatExceptionOfType(MismatchException.class)
          .isThrownBy(() -> bytes.recv(1, 0))
          .withMessageContaining("UINT8 x 40");
      assertThatExceptionOfType(MismatchException.class).isThrownBy(job.rank(1)::barrier);
    }
  }

  private static byte[] noise(int source, int length) {
    byte[] bytes = new byte[length];
    new Random(31L * length + source).nextBytes(bytes);
    return bytes;
  }
}
