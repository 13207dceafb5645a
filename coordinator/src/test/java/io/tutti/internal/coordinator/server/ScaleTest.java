package io.tutti.internal.coordinator.server;

import static io.tutti.internal.coordinator.state.Requests.worldRanks;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.proto.Membership;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class ScaleTest {
  private static final int MEMBERS = 1024;

  @Test
  void aThousandMembersJoinFormAGroupAndPassABarrier(@TempDir Path folder) {
    CoordinatorSettings settings =
        Wire.LOOPBACK.withState("file:" + folder).withLiveness(Duration.ofMinutes(2));
    try (CoordinatorServer server = CoordinatorServer.start(settings);
        Crowd crowd = new Crowd(server.address(), MEMBERS)) {
      List<Membership> groups = crowd.assemble();

      Membership group = groups.get(0);
      assertThat(groups).hasSize(MEMBERS).allMatch(group::equals);
      assertThat(group.getWorkersCount()).isEqualTo(MEMBERS);
      assertThat(worldRanks(group))
          .isEqualTo(IntStream.range(0, MEMBERS).mapToObj(rank -> MEMBERS - 1 - rank).toList());
    }
  }
}
