package io.tutti.internal.worker.schedule;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.internal.spi.Kind;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class SelectionTest {
  private static final Selection MODEL = Selection.parse("");

  @Test
  void ranksAgreeOnASupportedChoiceWithBoundedScratch() {
    Set<Algorithm> chosen = new HashSet<>();
    for (Kind kind : Arrays.stream(Kind.values()).filter(Kind::collective).toList()) {
      for (int size : new int[] {1, 2, 3, 4, 8, 9, 17, 1024, 8192, 8193}) {
        for (long count : new long[] {0, 1, 4096, 4097, 100_000, 1 << 20, 100_000_003}) {
          for (Placement where :
              List.of(
                  Placements.oneHost(size), Placements.apart(size), Placements.inBlocks(size, 4))) {
            Collective call = Collective.even(kind, size, 0, 1, count);
            if (call.problem(0).totalBytes() > 1L << 34) {
              continue;
            }
            Algorithm algorithm = MODEL.choose(call.problem(0), where);
            chosen.add(algorithm);
            for (int rank : new int[] {0, size / 2}) {
              assertThat(MODEL.choose(call.problem(rank), where)).isEqualTo(algorithm);
              assertThat(algorithm.schedule(call.problem(rank), where).scratchBytes())
                  .as("%s", call)
                  .isLessThanOrEqualTo(32 << 20);
            }
          }
        }
      }
    }
    assertThat(chosen).containsExactlyInAnyOrder(Algorithm.values());
  }

  @Test
  void aCrowdSortsOnlyBlocksThatNeedLittleScratchInAll() {
    Placement crowd = Placement.of(Collections.nCopies(1024, "host"), 512, 2);

    assertThat(MODEL.choose(Collective.even(Kind.ALL_TO_ALL, 1024, 0, 4, 8).problem(0), crowd))
        .isEqualTo(Algorithm.ALL_TO_ALL_BANDS);
    assertThat(MODEL.choose(Collective.even(Kind.ALL_TO_ALL, 1024, 0, 4, 9).problem(0), crowd))
        .isEqualTo(Algorithm.ALL_TO_ALL_DIRECT);
  }

  @ParameterizedTest
  @EnumSource(names = {"GATHER", "SCATTER", "ALL_GATHER", "REDUCE_SCATTER", "ALL_TO_ALL"})
  void unevenBlocksGoDirectlyEvenIfATreeIsForced(Kind kind) {
    Problem problem = new Collective(kind, 40, 0, 4, 1, true, false).problem(3);
    Selection forced =
        Selection.parse(
            "gather=tree,scatter=tree,allgather=bruck,reducescatter=bands,alltoall=bands");
    assertThat(MODEL.choose(problem, Placements.oneHost(problem.size())).label())
        .isEqualTo("direct");
    assertThat(forced.choose(problem, Placements.oneHost(problem.size())).label())
        .isEqualTo("direct");
  }

  @ParameterizedTest
  @EnumSource
  void everyAlgorithmCanBeForced(Algorithm algorithm) {
    Selection selection = Selection.parse(algorithm.kind().method() + "=" + algorithm.label());
    Problem problem = Collective.even(algorithm.kind(), 4, 0, 4, 10).problem(0);
    assertThat(selection.choose(problem, Placements.oneHost(problem.size()))).isEqualTo(algorithm);
  }

  @Test
  void readsNamesAsPeopleTypeThem() {
    Problem problem = Collective.even(Kind.ALL_REDUCE, 2, 0, 4, 1).problem(0);
    assertThat(
            Selection.parse(" broadcast=tree, ALL_REDUCE = Tree ,")
                .choose(problem, Placements.oneHost(problem.size())))
        .isEqualTo(Algorithm.ALL_REDUCE_TREE);
  }

  @ParameterizedTest
  @ValueSource(strings = {"allreduce=ring", "allreduce", "send=direct", "=", "barrier=tree"})
  void aWrongNameIsAnsweredWithTheRightOnes(String forced) {
    assertThatThrownBy(() -> Selection.parse(forced))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll(
            forced, "allreduce=exchange|tree|scatter-gather", "alltoall=direct");
  }

  @Test
  void theEarlierWorkersChoiceHoldsForTheGroup() {
    Selection joined = Selection.ofAll(List.of("", "reduce=tree", "reduce=shared,allreduce=tree"));
    Placement where = Placements.oneHost(4);

    assertThat(joined.choose(Collective.even(Kind.REDUCE, 4, 0, 4, 1).problem(0), where))
        .isEqualTo(Algorithm.REDUCE_TREE);
    assertThat(joined.choose(Collective.even(Kind.ALL_REDUCE, 4, 0, 4, 1).problem(0), where))
        .isEqualTo(Algorithm.ALL_REDUCE_TREE);
  }

  @Test
  void refusesTwoChoicesForOneCollective() {
    assertThatThrownBy(() -> Selection.parse("reduce=tree,reduce=direct"))
        .hasMessageContaining("reduce: tree and direct");
  }
}
