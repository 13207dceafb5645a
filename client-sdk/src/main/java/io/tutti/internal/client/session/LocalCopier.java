package io.tutti.internal.client.session;

import io.tutti.internal.client.control.Timeouts;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.Span;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Copies between a rank's tensors. A worker runs every call in some group, and tensors outlive
 * failed groups, so copies get a group of this rank alone, unknown to the coordinator.
 */
final class LocalCopier {
  private final RankBackend backend;
  private final Membership world;
  private final int worldRank;

  /** A group serves one thread at a time, so that an interrupt fails only that thread's copy. */
  private final AtomicReference<@Nullable GroupBackend> idle = new AtomicReference<>();

  LocalCopier(RankBackend backend, Membership world, int worldRank) {
    this.backend = backend;
    this.world = world;
    this.worldRank = worldRank;
  }

  /** Converts the elements if the types differ. */
  void convert(Span from, Span to) {
    run(new Call(Kind.CONVERT, from, to, null, 0, 1));
  }

  void copy(Span from, Span to) {
    run(new Call(Kind.COPY, from, to, null, 0, 0));
  }

  private void run(Call call) {
    CallChecks.check(call, 0, 1);
    GroupBackend kept = idle.getAndSet(null);
    GroupBackend group = kept == null ? open() : kept;
    boolean reused = false;
    try {
      group.run(call, Timeouts.DEFAULT.toNanos());
      reused = idle.compareAndSet(null, group);
    } finally {
      if (!reused) {
        group.close();
      }
    }
  }

  private GroupBackend open() {
    GroupBackend group = backend.openGroup();
    Membership.Member self = world.getMembers(worldRank);
    group.bind(
        Membership.newBuilder()
            .setGroupId(Protocol.randomId())
            .setJob(world.getJob())
            .setName("self")
            .addMembers(self.toBuilder().setWorker(0).setMailbox(group.mailbox()))
            .addWorkers(world.getWorkers(self.getWorker()))
            .build(),
        0);
    return group;
  }
}
