package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** Watches for the processes and shared-memory files that a command might leave behind. */
final class Leftovers {
  private final Path sharedMemory;
  private List<ProcessHandle> processes = List.of();

  Leftovers(Rig rig) throws IOException {
    sharedMemory = Files.createDirectory(rig.folder().resolve("shm"));
  }

  Child start(Launch command) {
    return command.env("TUTTI_SHM_DIR", sharedMemory.toString()).start();
  }

  /** Notes what a running command has made, which must be something. */
  void note(Child command, int children) {
    processes = command.descendants();
    assertThat(processes).hasSize(children);
    assertThat(sharedMemory).isNotEmptyDirectory();
  }

  void assertNone() {
    assertThat(processes).noneMatch(Leftovers::isRunning);
    assertThat(sharedMemory).isEmptyDirectory();
  }

  void awaitNone() {
    try {
      await().atMost(Duration.ofSeconds(30)).untilAsserted(this::assertNone);
    } finally {
      processes.forEach(ProcessHandle::destroyForcibly);
    }
  }

  /** An orphan that nobody has reaped yet counts as alive, but no longer has a command. */
  static boolean isRunning(ProcessHandle process) {
    return process.isAlive() && process.info().command().isPresent();
  }
}
