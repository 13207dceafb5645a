package io.tutti.internal.coordinator.persistence;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What every kind of storage does. */
abstract class StorageContract {
  StateStorage storage;

  abstract StorageSpec spec();

  static Optional<ByteString> text(String value) {
    return Optional.of(ByteString.copyFromUtf8(value));
  }

  @BeforeEach
  void open() {
    storage = spec().open();
  }

  @AfterEach
  void close() {
    storage.close();
  }

  @Test
  void changesPutReplaceAndDelete() {
    assertThat(storage.load()).isEmpty();
    storage.commit(Map.of("kept", text("1"), "replaced", text("2"), "deleted", text("3")));
    storage.renew();
    storage.commit(
        Map.of("replaced", text("4"), "deleted", Optional.empty(), "never", Optional.empty()));

    assertThat(storage.load())
        .isEqualTo(Map.of("kept", text("1").get(), "replaced", text("4").get()));
  }

  @Test
  void anyKeyAndAnyBytesSurvive() {
    byte[] large = new byte[8 << 20];
    new Random(1).nextBytes(large);
    Map<String, ByteString> values =
        Map.of(
            "a\0b", ByteString.EMPTY,
            "a\0c", ByteString.copyFrom(large),
            "'); DROP TABLE records; --\r\n", ByteString.copyFrom(new byte[] {0, -1}),
            "ключ 🎻", ByteString.copyFromUtf8("значение"));
    values.forEach((key, value) -> storage.commit(Map.of(key, Optional.of(value))));

    assertThat(storage.load()).isEqualTo(values);
  }

  @Test
  void oneCommitTakesTensOfThousandsOfChanges() {
    Map<String, Optional<ByteString>> changes = new HashMap<>();
    IntStream.range(0, 20_000).forEach(i -> changes.put("key/" + i, text("value " + i)));
    storage.commit(changes);

    assertThat(storage.load()).hasSize(20_000).containsEntry("key/77", text("value 77").get());
  }

  /** What storage that outlives its process also does. */
  abstract static class Durable extends StorageContract {
    @Test
    void theNextHolderFindsWhatWasCommitted() {
      storage.commit(Map.of("key", text("value")));
      storage.close();
      storage = spec().open();

      assertThat(storage.load()).isEqualTo(Map.of("key", text("value").get()));
    }
  }
}
