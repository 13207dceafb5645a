package io.tutti.internal.coordinator.state;

import com.google.common.base.Utf8;
import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.SetMultimap;
import com.google.protobuf.ByteString;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.CompareAndSetRequest;
import io.tutti.internal.proto.GetRequest;
import io.tutti.internal.proto.GetResponse;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Units;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** One job's key-value store. */
final class JobStore {
  /** Charged for each entry, so that empty values cannot grow a store without bound. */
  private static final int ENTRY_OVERHEAD_BYTES = 64;

  private static final int MAX_WAITS_PER_RANK = 4096;

  /** A Get whose key does not exist yet. */
  private final class Wait {
    final RankState rank;
    final GetRequest request;
    final Reply<GetResponse> reply;
    final long sinceMillis = context.timers().nowMillis();
    final Timers.Timer deadline = context.timers().create(this::expire);

    Wait(RankState rank, GetRequest request, Reply<GetResponse> reply) {
      this.rank = rank;
      this.request = request;
      this.reply = reply;
    }

    Reply<GetResponse> end() {
      deadline.cancel();
      waitsByKey.remove(request.getKey(), this);
      waitsByRank.remove(rank, this);
      return reply;
    }

    private void expire() {
      String waited = Refusals.duration(request.getTimeoutMillis());
      end()
          .fail(
              Refusals.timeout(
                  List.of(),
                  "%s: %s on rank %s timed out after %s: no rank set that key",
                  rank.job,
                  this,
                  rank.worldRank,
                  waited));
    }

    @Override
    public String toString() {
      return "store.get(\"" + request.getKey() + "\")";
    }
  }

  private final MachineContext context;
  private final String recordKey;
  private final String job;
  private final NavigableMap<String, ByteString> values = new TreeMap<>();
  private final SetMultimap<String, Wait> waitsByKey = LinkedHashMultimap.create();
  private final SetMultimap<RankState, Wait> waitsByRank = LinkedHashMultimap.create();
  private long bytes;

  JobStore(MachineContext context, long attemptId, String job) {
    this.context = context;
    this.recordKey = Records.Kind.VALUE.key(attemptId);
    this.job = job;
  }

  void restore(Records records) {
    values.putAll(records.under(recordKey));
    values.forEach((key, value) -> bytes += cost(key, value));
  }

  long bytes() {
    return bytes;
  }

  void set(String key, ByteString value) {
    checkKey(key);
    Limits limits = context.limits();
    long grown = bytes + cost(key, value) - cost(key, values.get(key));
    if (value.size() > limits.maxValueBytes()) {
      throw Refusals.other(
          "job \"%s\": the value for key \"%s\" is %s",
          job, key, excess(value.size(), "--max-value-size", limits.maxValueBytes()));
    } else if (grown > limits.maxStoreBytes() && grown > bytes) {
      throw Refusals.other(
          "job \"%s\": setting key \"%s\" would take the store %s",
          job, key, excess(grown, "--max-store-size", limits.maxStoreBytes()));
    }
    bytes = grown;
    values.put(key, value);
    context.journal().put(recordKey + '/' + key, value);
    for (Wait wait : List.copyOf(waitsByKey.get(key))) {
      wait.end().send(GetResponse.newBuilder().setValue(value).build());
    }
  }

  void get(RankState rank, GetRequest request, Reply<GetResponse> reply) {
    checkKey(request.getKey());
    ByteString value = values.get(request.getKey());
    if (value != null) {
      reply.send(GetResponse.newBuilder().setValue(value).build());
      return;
    } else if (waitsByRank.get(rank).size() >= MAX_WAITS_PER_RANK) {
      throw Refusals.other(
          "%s: rank %s waits for %s keys already", rank.job, rank.worldRank, MAX_WAITS_PER_RANK);
    }
    Wait wait = new Wait(rank, request, reply);
    waitsByKey.put(request.getKey(), wait);
    waitsByRank.put(rank, wait);
    wait.deadline.set(request.getTimeoutMillis());
    reply.onCancel(wait::end);
  }

  long add(String key, long delta) {
    checkKey(key);
    ByteString old = values.get(key);
    long sum;
    try {
      sum = Math.addExact(old == null ? 0 : Long.parseLong(old.toStringUtf8()), delta);
    } catch (NumberFormatException e) {
      throw Refusals.badArgument(
          "job \"%s\": cannot add to key \"%s\", whose value is not a decimal integer", job, key);
    } catch (ArithmeticException e) {
      throw Refusals.badArgument(
          "job \"%s\": adding %s to key \"%s\" would overflow 64 bits", job, delta, key);
    }
    set(key, ByteString.copyFromUtf8(Long.toString(sum)));
    return sum;
  }

  boolean compareAndSet(CompareAndSetRequest request) {
    checkKey(request.getKey());
    ByteString expected = request.hasExpected() ? request.getExpected() : null;
    boolean matches = Objects.equals(values.get(request.getKey()), expected);
    if (matches) {
      set(request.getKey(), request.getValue());
    }
    return matches;
  }

  boolean containsAll(List<String> keys) {
    return values.keySet().containsAll(keys);
  }

  boolean delete(String key) {
    ByteString old = values.remove(key);
    if (old != null) {
      bytes -= cost(key, old);
      context.journal().delete(recordKey + '/' + key);
    }
    return old != null;
  }

  List<String> keys(String prefix) {
    List<String> keys =
        values.tailMap(prefix).keySet().stream().takeWhile(key -> key.startsWith(prefix)).toList();
    // A key's tag and length take 4 bytes at most.
    if (keys.stream().mapToLong(key -> Utf8.encodedLength(key) + 4L).sum()
        > Protocol.MAX_MESSAGE_BYTES) {
      throw Refusals.other(
          "job \"%s\": %s keys are too many to list at once: give a longer prefix",
          job, keys.size());
    }
    return keys;
  }

  void rankEnded(RankState rank) {
    for (Wait wait : List.copyOf(waitsByRank.get(rank))) {
      wait.end().fail(rank.refusal());
    }
  }

  void clear() {
    List.copyOf(values.keySet()).forEach(this::delete);
  }

  void reportStalls(Holdups holdups) {
    for (Wait wait : waitsByRank.values()) {
      holdups.add("", wait.toString(), Map.of(wait.rank.worldRank, wait.sinceMillis), List.of());
    }
  }

  private void checkKey(String key) {
    context.limits().checkName("the store's key", key);
  }

  private static String excess(long bytes, String flag, long limitBytes) {
    return "%s over the coordinator's %s of %s"
        .formatted(Units.formatSize(bytes - limitBytes), flag, Units.formatSize(limitBytes));
  }

  private static long cost(String key, @Nullable ByteString value) {
    return value == null ? 0 : (long) Utf8.encodedLength(key) + value.size() + ENTRY_OVERHEAD_BYTES;
  }
}
