package io.tutti.internal.coordinator.persistence;

import com.google.common.collect.Maps;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Parser;
import io.tutti.internal.rpc.Protocol;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;

/** The stored state as it was loaded, and the keys that {@code state.proto} describes. */
public final class Records {
  private static final int FORMAT = 2;
  private static final String FORMAT_KEY = "format";

  /** The first part of a key. */
  public enum Kind {
    WORKER("worker"),
    DRAINED("drained"),
    LOST("lost"),
    FAILED("failed"),
    JOB("job"),
    RANK("rank"),
    ANSWER("answer"),
    GROUP("group"),
    EXITS("exits"),
    MISSED("missed"),
    VALUE("value");

    private final String prefix;

    Kind(String prefix) {
      this.prefix = prefix;
    }

    public String key(long... ids) {
      StringBuilder key = new StringBuilder(prefix);
      for (long id : ids) {
        key.append('/').append(Long.toHexString(id));
      }
      return key.toString();
    }
  }

  private final NavigableMap<String, ByteString> values;

  private Records(Map<String, ByteString> values) {
    this.values = new TreeMap<>(values);
  }

  /** Reads everything, brings an earlier format up to date, and proves that it can be written. */
  public static Records load(StateStorage storage) {
    Records records = new Records(storage.load());
    ByteString format = ByteString.copyFromUtf8(Integer.toString(FORMAT));
    ByteString found = records.values.getOrDefault(FORMAT_KEY, ByteString.copyFromUtf8("unknown"));
    Map<String, ByteString> changes = new HashMap<>(Map.of(FORMAT_KEY, format));
    if (found.toStringUtf8().equals("1")) {
      changes.putAll(FormatOne.migrate(records));
    } else if (!records.values.isEmpty() && !found.equals(format)) {
      throw new StorageException(
          "%s holds state in format %s, but Tutti %s reads formats up to %s: run the release that wrote it, or choose another --state"
              .formatted(storage, found.toStringUtf8(), Protocol.release(), FORMAT));
    }
    // One write, so that a crash leaves either format whole.
    storage.commit(Maps.transformValues(changes, Optional::of));
    records.values.putAll(changes);
    return records;
  }

  public boolean has(String key) {
    return values.containsKey(key);
  }

  /** Returns the values whose keys continue this one, by the rest of their keys. */
  public Map<String, ByteString> under(String key) {
    Map<String, ByteString> found = new LinkedHashMap<>();
    values
        .subMap(key + '/', key + (char) ('/' + 1))
        .forEach((whole, value) -> found.put(whole.substring(key.length() + 1), value));
    return found;
  }

  public <T> List<T> under(String key, Parser<T> parser) {
    List<T> found = new ArrayList<>();
    under(key).values().forEach(value -> found.add(parse(key, value, parser)));
    return found;
  }

  public <T> Optional<T> at(String key, Parser<T> parser) {
    return Optional.ofNullable(values.get(key)).map(value -> parse(key, value, parser));
  }

  public static StorageException damaged(String key) {
    // The rest of a key may be a rank's secret.
    return new StorageException(
        "the stored state has a damaged %s record: restore it, or choose another --state"
            .formatted(key.replaceFirst("/.*", "")));
  }

  private static <T> T parse(String key, ByteString value, Parser<T> parser) {
    try {
      return parser.parseFrom(value);
    } catch (InvalidProtocolBufferException e) {
      StorageException damage = damaged(key);
      damage.initCause(e);
      throw damage;
    }
  }
}
