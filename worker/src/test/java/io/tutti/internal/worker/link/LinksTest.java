package io.tutti.internal.worker.link;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class LinksTest {
  private final List<Long> received = new ArrayList<>();
  private final List<String> endings = new ArrayList<>();

  /** Has no memory for frame 1. */
  private final class Recorder implements Receiver {
    @Override
    public void receive(Link link, Frame frame) {
      if (frame.sequence == 1) {
        throw new OutOfMemoryError("no native memory");
      }
      received.add(frame.sequence);
    }

    @Override
    public boolean wantsMore() {
      return true;
    }

    @Override
    public void ended(Link link, Ending ending, String reason) {
      endings.add(reason);
    }
  }

  @Test
  void aWorkerReachesItselfAgainAfterADeliveryRanOutOfMemory() throws IOException {
    WorkerInfo self = WorkerInfo.newBuilder().setId(Protocol.randomId()).build();
    try (SharedFolder folder = new SharedFolder(self.getId());
        Pool pool = new Pool()) {
      var settings =
          new LinkSettings(
              self.getId(), "w", folder, false, Security.NONE, () -> Duration.ofMinutes(1));
      var host = new SimulatedNetwork(new SplittableRandom(0)).add(settings);
      Links links = new Links(settings, host, pool, new Recorder(), Runnable::run);
      for (long sequence = 0; sequence < 3; sequence++) {
        links.to(self).send(new Frame().set(FrameType.SEND, 0, 0, sequence, 0, 0));
        links.poll(true);
      }
      links.close();
    }
    assertThat(endings).singleElement().asString().contains("no native memory");
    assertThat(received).containsExactly(0L, 2L);
  }
}
