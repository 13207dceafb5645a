package io.tutti.it.adoption;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.grpc.ManagedChannel;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Event;
import io.tutti.internal.proto.ProtocolVersion;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.proto.WorkerGrpc;
import io.tutti.internal.rpc.Channels;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Security;
import io.tutti.it.harness.Rig;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A client that knows only what the {@code .proto} files say. */
final class ForeignClientTest {
  private static final Command ALLOCATE =
      Command.newBuilder().setId(2).setAllocate(Command.Allocate.newBuilder().setBytes(8)).build();

  @RegisterExtension final Rig rig = new Rig();

  @Test
  void anOmittedDeviceIsTheCpuAndAWrongVersionIsNamed() throws Exception {
    ManagedChannel channel =
        Channels.open(
            HostPort.parse(rig.daemons(1).worker(0).grpc()), Security.fromEnvironment(Map.of()));
    try {
      var right = attach(channel, ProtocolVersion.PROTOCOL_VERSION_CURRENT_VALUE);
      assertThat(reply(right).hasAttached()).isTrue();
      right.write(ALLOCATE);
      assertThat(reply(right).hasLocation()).isTrue();

      for (boolean sendsMore : List.of(false, true)) {
        var hasty = attach(channel, 0);
        if (sendsMore) {
          hasty.write(ALLOCATE);
        }
        hasty.halfClose();
        assertThat(reply(hasty).getFailure().getMessage()).contains("this client version 0");
        assertThatThrownBy(() -> reply(hasty)).hasMessageContaining("this client version 0");
      }
    } finally {
      Channels.close(channel);
    }
  }

  private static BlockingClientCall<Command, Event> attach(ManagedChannel channel, int version)
      throws Exception {
    var call = WorkerGrpc.newBlockingV2Stub(channel).host();
    call.write(
        Command.newBuilder()
            .setId(1)
            .setAttach(
                Command.Attach.newBuilder().setProtocolVersion(version).setJob("j").setRankId(7))
            .build());
    return call;
  }

  private static Reply reply(BlockingClientCall<Command, Event> call)
      throws InterruptedException, StatusException {
    Event event = call.read();
    return event.hasReply() ? event.getReply() : reply(call);
  }
}
