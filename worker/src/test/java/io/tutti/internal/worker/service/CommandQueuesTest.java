package io.tutti.internal.worker.service;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class CommandQueuesTest {
  @Test
  void aThousandRanksTakeOneThreadForEachCpuAndKeepTheirOrder() {
    List<Runnable> threads = new ArrayList<>();
    CommandQueues job = new CommandQueues(threads::add);
    List<Executor> ranks = Stream.generate(job::deal).limit(1000).toList();
    List<List<Integer>> taken = Stream.<List<Integer>>generate(ArrayList::new).limit(1000).toList();

    for (int command : List.of(1, 2, 3)) {
      for (int rank = 0; rank < ranks.size(); rank++) {
        List<Integer> own = taken.get(rank);
        ranks.get(rank).execute(() -> own.add(command));
      }
    }

    assertThat(threads).hasSize(Math.min(1000, Runtime.getRuntime().availableProcessors()));
    threads.forEach(Runnable::run);
    assertThat(taken).containsOnly(List.of(1, 2, 3));
  }
}
