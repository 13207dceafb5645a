package io.tutti.internal.worker.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.io.MoreFiles;
import io.tutti.internal.rpc.Protocol;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class SharedFolderTest {
  @Test
  void aLiveWorkerRemovesWhatAnotherLeavesThoughNothingTellsItOfTheDeath() throws IOException {
    long liveId = Protocol.randomId();
    try (SharedFolder _ = new SharedFolder(liveId)) {
      Path frozen = Files.createDirectory(SharedFolder.of(Protocol.randomId()));
      try (Libc.Descriptor lock = Libc.open(frozen, Libc.READ_ONLY)) {
        assertThat(lock.tryLock()).isTrue();
        Files.createFile(frozen.resolve("locked"));
        Path tensor = Files.write(frozen.resolve("1"), new byte[4096]);
        SharedFolder.sweep();
        assertThat(tensor).exists();
      }

      await().atMost(Duration.ofMinutes(1)).until(() -> Files.notExists(frozen));
      assertThat(SharedFolder.of(liveId)).exists();
    }
  }

  @Test
  void aFolderThatIsRemovedIsMadeAgainUntilItIsClosed() throws IOException {
    long id = Protocol.randomId();
    SharedFolder folder = new SharedFolder(id);
    try (folder) {
      MoreFiles.deleteRecursively(SharedFolder.of(id));
      Region region = folder.create(4096, 4096);
      SharedFolder.sweep();
      assertThat(region.file()).exists();
      region.close();
    }
    assertThat(folder.create(4096, 4096)).isNull();
    assertThat(SharedFolder.of(id)).doesNotExist();
  }

  @Test
  void pagesAreAsLargeAsTheKernelSays() throws IOException {
    assertThat(Files.readString(Path.of("/proc/self/smaps")))
        .containsPattern("KernelPageSize: +" + Mapping.PAGE_BYTES / 1024 + " kB");
  }
}
