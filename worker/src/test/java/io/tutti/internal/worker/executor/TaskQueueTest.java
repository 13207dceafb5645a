package io.tutti.internal.worker.executor;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.worker.executor.Task.JobTurns;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TaskQueueTest {
  private final TaskQueue queue = new TaskQueue();

  private List<Task> wake(int count) {
    JobTurns job = new JobTurns();
    List<Task> tasks = Stream.<Task>generate(() -> new IdleTask(job)).limit(count).toList();
    tasks.forEach(queue::wake);
    return tasks;
  }

  @Test
  void aCrowdDelaysAnotherJobByOneTurn() {
    List<Task> crowd = wake(500);
    Task other = wake(1).getFirst();

    assertThat(Stream.generate(queue::next).limit(5))
        .containsExactly(crowd.get(0), other, crowd.get(1), other, crowd.get(2));
  }

  @ParameterizedTest
  @CsvSource({"1, 2", "2, 1", "1, 4", "3, 2", "4, 0"})
  void noTaskLosesItsTurnInEveryPass(int firstJob, int secondJob) {
    Set<Task> waiting = new HashSet<>(wake(firstJob));
    waiting.addAll(wake(secondJob));
    for (int pass = 0; pass < 10; pass++) {
      Stream.generate(queue::next).limit(queue.length()).forEach(waiting::remove);
      queue.rotate();
    }
    assertThat(waiting).isEmpty();
  }

  @Test
  void aTaskAtRestIsDroppedAtItsTurnAndComesBackWhenWoken() {
    Task first = wake(1).getFirst();
    Task second = wake(1).getFirst();
    queue.rest(first);

    assertThat(Stream.generate(queue::next).limit(3)).containsExactly(null, second, second);
    assertThat(queue.length()).isEqualTo(1);
    queue.wake(first);
    assertThat(Stream.generate(queue::next).limit(2)).containsExactly(second, first);
  }
}
