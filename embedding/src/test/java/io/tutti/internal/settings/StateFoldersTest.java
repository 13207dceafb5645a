package io.tutti.internal.settings;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.rpc.HostPort;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class StateFoldersTest {
  private static final HostPort LOOPBACK = HostPort.parse("127.0.0.1:29400");

  @TempDir Path home;

  @Test
  void hostsOfOneHomeKeepApartAndTheFirstKeepsWhatWasStored() throws IOException {
    Path stored = Files.createDirectory(home.resolve("127.0.0.1-29400"));
    for (int start = 0; start < 2; start++) {
      assertThat(StateFolders.claim(home, LOOPBACK, "alpha")).isEqualTo(stored);
      assertThat(StateFolders.claim(home, LOOPBACK, "beta")).hasFileName("127.0.0.1-29400@beta");
    }
    assertThat(StateFolders.claim(home, LOOPBACK, "alpha.example.org")).isEqualTo(stored);
  }

  @Test
  void stateFollowsAContainersVolumeAndAnAddressThatMoves() {
    HostPort floating = HostPort.parse("192.0.2.1:29400");
    assertThat(StateFolders.claim(home, floating, "alpha"))
        .isEqualTo(StateFolders.claim(home, floating, "beta"));
    assertThat(StateFolders.claim(home, LOOPBACK, "0123456789ab"))
        .isEqualTo(StateFolders.claim(home, LOOPBACK, "ba9876543210"));
  }
}
