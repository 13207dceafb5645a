package io.tutti.internal.worker.executor;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.worker.executor.Task.JobTurns;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.junit.jupiter.api.Test;

class AlarmsTest {
  @Test
  void theEarliestComesFirstAlsoWhereTheClockWraps() {
    Random random = new Random(1);
    long origin = Long.MAX_VALUE - 500;
    Alarms alarms = new Alarms();
    List<Task> tasks = new ArrayList<>();
    for (int step = 0; step < 20_000; step++) {
      long time = origin + random.nextInt(1000);
      if (random.nextInt(100) >= tasks.size()) {
        tasks.add(new IdleTask(new JobTurns()));
        alarms.add(tasks.getLast(), time);
      } else if (random.nextBoolean()) {
        alarms.set(tasks.get(random.nextInt(tasks.size())), time);
      } else {
        alarms.remove(tasks.remove(random.nextInt(tasks.size())));
      }
      assertThat(Optional.ofNullable(alarms.earliest()).map(task -> task.alarmNanos - origin))
          .isEqualTo(tasks.stream().map(task -> task.alarmNanos - origin).min(Long::compare));
    }
  }
}
