package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Requests.TIMEOUT_MILLIS;
import static io.tutti.internal.coordinator.state.Requests.daemon;
import static io.tutti.internal.proto.Failure.Kind.KIND_BAD_ARGUMENT;
import static io.tutti.internal.proto.Failure.Kind.KIND_CLOSED;
import static io.tutti.internal.proto.Failure.Kind.KIND_OTHER;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.tutti.internal.coordinator.state.Rig.Outcome;
import io.tutti.internal.coordinator.state.Rig.Team;
import io.tutti.internal.proto.AddRequest;
import io.tutti.internal.proto.CheckRequest;
import io.tutti.internal.proto.CheckResponse;
import io.tutti.internal.proto.CompareAndSetRequest;
import io.tutti.internal.proto.CompareAndSetResponse;
import io.tutti.internal.proto.DeleteRequest;
import io.tutti.internal.proto.DeleteResponse;
import io.tutti.internal.proto.ListKeysRequest;
import io.tutti.internal.proto.ListKeysResponse;
import io.tutti.internal.proto.Stall;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A job's key-value store. */
final class StoreTest {
  private final Rig rig = new Rig();
  private Requests r0;
  private Requests r1;

  @BeforeEach
  void startAJobOfTwo() {
    rig.register(daemon(1, "a"));
    Team team = rig.start("j", 1, 1);
    r0 = team.rank(0);
    r1 = team.rank(1);
  }

  @Test
  void aGetWaitsForItsOwnJobsKey() {
    var waiter = rig.get(r0.get("key"));
    rig.set(rig.start("other", 1).rank(0).set("key", "theirs")).value();
    waiter.assertWaits();

    rig.set(r1.set("key", "ours")).value();
    assertThat(waiter.value().getValue().toStringUtf8()).isEqualTo("ours");
    rig.get(new Requests(7).get("key")).failure(KIND_OTHER, "does not know this rank");
  }

  @Test
  void aGetEndsWithItsDeadlineItsRankOrItsCall() {
    var late = rig.get(r0.get("key"));
    var leaving = rig.get(r1.get("key"));
    rig.cancel(rig.get(r0.get("unwanted")));
    rig.leave(r1, "");
    leaving.failure(KIND_CLOSED, "rank 1 has left");
    rig.pass(TIMEOUT_MILLIS - 1);
    assertThat(rig.stalls()).map(Stall::getCall).containsExactly("store.get(\"key\")");

    rig.pass(1);
    late.failure(KIND_TIMEOUT, "\"j\"", "\"key\"");
  }

  @Test
  void anAddIsAppliedOnceHoweverOftenItIsSent() {
    AddRequest first = r0.add("n", 5);
    assertThat(rig.add(first).value().getValue()).isEqualTo(5);
    assertThat(rig.add(r1.add("n", -7)).value().getValue()).isEqualTo(-2);
    rig.restart();
    assertThat(rig.add(first).value().getValue()).isEqualTo(5);

    assertThat(rig.add(r0.add("n", 0)).value().getValue()).isEqualTo(-2);
    rig.restart();
    rig.add(first).failure(KIND_BAD_ARGUMENT, "request 1");
    assertThat(rig.get(r0.get("n")).value().getValue().toStringUtf8()).isEqualTo("-2");
  }

  @Test
  void anAddNeedsACounterThatFits() {
    rig.set(r0.set("text", "five")).value();
    rig.add(r0.add("text", 1)).failure(KIND_BAD_ARGUMENT, "\"text\"", "decimal");
    rig.add(r0.add("n", Long.MAX_VALUE)).value();
    rig.add(r0.add("n", 1)).failure(KIND_BAD_ARGUMENT, "overflow");
  }

  @Test
  void compareAndSetTellsAnEmptyValueFromNone() {
    assertThat(compareAndSet("", "first")).isFalse();
    assertThat(compareAndSet(null, "")).isTrue();
    assertThat(compareAndSet(null, "second")).isFalse();
    assertThat(compareAndSet("", "third")).isTrue();
    assertThat(rig.get(r1.get("key")).value().getValue().toStringUtf8()).isEqualTo("third");
  }

  @Test
  void keysAreListedCheckedAndDeleted() {
    List.of("b/2", "a", "b/1", "c", "").forEach(key -> rig.set(r0.set(key, "v")).value());
    DeleteRequest delete = DeleteRequest.newBuilder().setCaller(r0.caller()).setKey("c").build();
    assertThat(delete(delete)).isTrue();
    rig.restart();

    assertThat(delete(delete)).as("a retry").isTrue();
    assertThat(delete(delete.toBuilder().setCaller(r0.caller()).build())).isFalse();
    assertThat(keys("b/")).containsExactly("b/1", "b/2");
    assertThat(keys("")).containsExactly("", "a", "b/1", "b/2");
    assertThat(present("a", "b/1")).isTrue();
    assertThat(present("a", "c")).isFalse();
  }

  private boolean compareAndSet(String expected, String value) {
    var request =
        CompareAndSetRequest.newBuilder()
            .setCaller(r0.caller())
            .setKey("key")
            .setValue(ByteString.copyFromUtf8(value));
    if (expected != null) {
      request.setExpected(ByteString.copyFromUtf8(expected));
    }
    Outcome<CompareAndSetResponse> outcome =
        rig.call((machine, reply) -> machine.calls.compareAndSet(request.build(), reply));
    return outcome.value().getChanged();
  }

  private boolean delete(DeleteRequest request) {
    Outcome<DeleteResponse> outcome =
        rig.call((machine, reply) -> machine.calls.delete(request, reply));
    return outcome.value().getExisted();
  }

  private List<String> keys(String prefix) {
    var request = ListKeysRequest.newBuilder().setRankId(r1.rankId).setPrefix(prefix).build();
    Outcome<ListKeysResponse> outcome =
        rig.call((machine, reply) -> machine.calls.listKeys(request, reply));
    return outcome.value().getKeysList();
  }

  private boolean present(String... keys) {
    var request = CheckRequest.newBuilder().setRankId(r1.rankId).addAllKeys(List.of(keys)).build();
    Outcome<CheckResponse> outcome =
        rig.call((machine, reply) -> machine.calls.check(request, reply));
    return outcome.value().getPresent();
  }
}
