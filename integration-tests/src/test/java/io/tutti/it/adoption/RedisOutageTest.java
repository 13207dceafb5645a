package io.tutti.it.adoption;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.api.JoiningProgram;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Rig;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Ranks that meet through Redis outlast its absence, and say little of it. */
final class RedisOutageTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void ranksWaitForRedisToStart() {
    int port = Rig.freePort();
    Launch rank =
        rig.java25(JoiningProgram.class, "sum")
            .env("WORLD_SIZE", "2")
            .env("TUTTI_RENDEZVOUS", "redis://127.0.0.1:" + port + "/meet");
    Child one = rank.env("RANK", "1").start();
    one.awaitOut("starting");
    Child zero = rank.env("RANK", "0").start();
    zero.awaitErr("trying again");
    rig.redis(port);

    for (Child each : List.of(zero, one)) {
      assertThat(each.exitCode()).isZero();
      assertThat(each.out()).contains("sum 3");
      assertThat(each.err().lines()).filteredOn(line -> line.contains("WARN")).hasSizeLessThan(2);
    }
  }
}
