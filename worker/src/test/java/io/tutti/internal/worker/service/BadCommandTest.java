package io.tutti.internal.worker.service;

import static io.tutti.internal.worker.service.ServiceFixture.GROUP_RANK;
import static io.tutti.internal.worker.service.ServiceFixture.MAX_OPERATIONS;
import static io.tutti.internal.worker.service.ServiceFixture.PAIR;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.TextFormat;
import io.grpc.ManagedChannel;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Event;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.proto.WorkerGrpc;
import io.tutti.internal.rpc.Channels;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.wire.Lane;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The service refuses commands that the SDK would never send, and goes on serving. */
final class BadCommandTest {
  private final ServiceFixture fixture = new ServiceFixture();
  private final ManagedChannel channel = Channels.open(fixture.server.address(), Security.NONE);

  BadCommandTest() throws IOException {}

  @AfterEach
  void stop() {
    Channels.close(channel);
    fixture.close();
  }

  @Test
  void refusesBadArguments() throws Exception {
    RawClient client = new RawClient().withBufferAndGroup();
    String call = "operation { group: 3 calls { kind: KIND_RECV %s } }";
    String[][] cases = {
      {"allocate { bytes: -1 device: -1 }", "cannot have -1 bytes"},
      {"allocate { bytes: 1 device: -2 }", "cannot be negative"},
      {"write { buffer: 2 offset: 15 data: 'ab' }", "do not fit"},
      {"read { buffer: 2 offset: -1 bytes: 1 }", "do not fit"},
      {"read { buffer: 2 bytes: -1 }", "do not fit"},
      {"read { buffer: 2 bytes: 2000000000 }", "a chunk has at most"},
      {"fill { buffer: 2 count: 2305843009213693952 width: 8 }", "do not fit"},
      {"fill { buffer: 2 count: 1 width: 3 }", "not 3"},
      {call.formatted("out { buffer: 2 count: 9 }"), "outside its buffer"},
      {call.formatted("out { buffer: 2 offset: 1 count: 1 }"), "misaligned"},
      {call.formatted("out { buffer: 2 type: 99 }"), "no type numbered 99"},
      {call.formatted("out { buffer: 3 }"), "not this rank's"},
      {call.formatted("out { buffer: 2 } peer: 2"), "ranks are 0 to 1"},
      {call.formatted("out { buffer: 2 } in_counts: -1"), "negative"},
      {"prepare { group: 3 calls { kind: -1 } }", "no operation numbered -1"},
      {"operation { group: 3 timeout_nanos: -1 calls {} }", "timeout cannot be negative"},
      {"operation { group: 3 plan: 2 }", "the plan is closed"},
      {"operation { group: 2 calls {} }", "the group is closed"},
      {bind(GROUP_RANK, PAIR), "bound already"},
      {"", "does not know that command"},
    };
    for (String[] bad : cases) {
      assertThat(client.refusal(bad[0])).as(bad[0]).contains(bad[1]);
    }
    assertThat(client.ask("read { buffer: 2 bytes: 16 }").getData()).hasSize(16);
  }

  @Test
  void refusesBadMemberships() throws Exception {
    RawClient client = new RawClient().attached();
    client.ask("allocate { device: -1 }");
    client.ask("open_group {}");
    assertThat(client.refusal("operation { group: 3 calls {} }")).contains("not bound");
    assertThat(client.refusal("bind { group: 3 membership: 'text' }")).contains("no membership");
    assertThat(client.refusal(bind(2, PAIR))).contains("ranks are 0 to 1");
    assertThat(client.refusal(bind(0, PAIR))).contains("not this group");
    assertThat(client.refusal(bind(GROUP_RANK, PAIR.toBuilder().setJob("b").build())))
        .contains("not this group");
    assertThat(client.refusal(bind(GROUP_RANK, PAIR.toBuilder().clearWorkers().build())))
        .contains("no worker numbered 0");
  }

  private static String bind(int rank, Membership membership) {
    String encoded = TextFormat.escapeBytes(membership.toByteString());
    return "bind { group: 3 rank: %d membership: '%s' }".formatted(rank, encoded);
  }

  @Test
  void handlesMeanNothingOnAnotherStream() throws Exception {
    new RawClient().withBufferAndGroup();
    RawClient other = new RawClient().attached();
    assertThat(other.refusal("read { buffer: 2 bytes: 1 }")).contains("not this rank's");
    assertThat(other.refusal("abort { group: 3 }")).contains("not this rank's");
  }

  @Test
  void boundsOperationsAndLanes() throws Exception {
    RawClient client = new RawClient().withBufferAndGroup();
    for (int i = 0; i < MAX_OPERATIONS; i++) {
      client.send("operation { group: 3 calls {} }");
    }
    assertThat(client.refusal("operation { group: 3 calls {} }")).contains("--max-operations");
    for (int i = 0; i < Lane.MOST_PER_RANK; i++) {
      assertThat(client.ask("open_lane {}").hasLocation()).isTrue();
    }
    assertThat(client.refusal("open_lane {}")).contains("at most 8 open lanes");
  }

  @Test
  void aRefusedOperationFailsItsGroupBeforeTheNextCommandIsRead() throws Exception {
    RawClient closedTensor = new RawClient().withBufferAndGroup();
    closedTensor.send("operation { group: 3 calls { kind: KIND_RECV out { buffer: 9 } } }");
    assertThat(closedTensor.nextEvent().getGroupFailed().getFailure().getMessage())
        .contains("rank 1 aborted the group", "closed");

    RawClient busy = new RawClient().withBufferAndGroup();
    for (int i = 0; i <= MAX_OPERATIONS; i++) {
      busy.send("operation { group: 3 calls {} }");
    }
    assertThat(busy.nextEvent().getGroupFailed().getFailure().getMessage())
        .contains("rank 1 aborted the group", "--max-operations");
  }

  @Test
  void refusesJunkInALane() throws Exception {
    RawClient client = new RawClient().withBufferAndGroup();
    String wake = "wake_lane: " + client.ask("open_lane {}").getId();
    MemorySegment memory = fixture.backend.buffers.getLast().memory;
    Lane lane = new Lane(memory.asByteBuffer());

    var _ = lane.post(1, new Lane.Post(100, 1, 0, false, 3), new byte[] {-1, -1, -1});
    assertThat(client.ask(wake)).matches(reply -> reply.getId() == 100 && reply.hasFailure());
    var _ = lane.post(2, new Lane.Post(101, 2, 0, true, Integer.MAX_VALUE), new byte[0]);
    assertThat(client.refusal(wake)).contains("cannot hold");
  }

  @Test
  void namesBothProtocolVersions() throws Exception {
    assertThat(new RawClient().refusal("attach { protocol_version: 999 }"))
        .contains("protocol version " + Protocol.VERSION, "version 999");
  }

  @Test
  void endsAStreamThatDoesNotAttach() {
    assertThatThrownBy(() -> new RawClient().ask("open_group {}"))
        .isInstanceOf(StatusException.class)
        .hasMessageContaining("did not attach first");
  }

  /** Sends commands written in protobuf's text format, numbered from 1. */
  private final class RawClient {
    private final BlockingClientCall<Command, Event> call =
        WorkerGrpc.newBlockingV2Stub(channel).host();
    private long lastId;

    RawClient attached() throws Exception {
      String attach =
          "attach { protocol_version: %d job: '%s' }"
              .formatted(Protocol.VERSION, ServiceFixture.JOB);
      assertThat(ask(attach).hasAttached()).isTrue();
      return this;
    }

    /** Makes buffer 2, of 16 bytes, and group 3. */
    RawClient withBufferAndGroup() throws Exception {
      attached().ask("allocate { bytes: 16 device: -1 }");
      ask("open_group {}");
      assertThat(refusal(bind(GROUP_RANK, PAIR))).isEmpty();
      return this;
    }

    void send(String command) throws Exception {
      call.write(TextFormat.parse("id: " + ++lastId + " " + command, Command.class));
    }

    Event nextEvent() throws Exception {
      Event event = call.read();
      while (event.hasLivenessMillis()) {
        event = call.read();
      }
      return event;
    }

    Reply ask(String command) throws Exception {
      send(command);
      Event event = call.read();
      while (!event.hasReply()) {
        event = call.read();
      }
      return event.getReply();
    }

    String refusal(String command) throws Exception {
      return ask(command).getFailure().getMessage();
    }
  }
}
