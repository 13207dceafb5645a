package io.tutti.internal.worker.executor;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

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
