package io.tutti.internal.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

final class RedisUrlTest {
  @ParameterizedTest
  @CsvSource({
    "' Redis://h ', false, 0, tutti",
    "REDISS://h:7000/runs/7/, true, 0, runs/7",
    "redis://h/2/a, false, 0, 2/a",
    "redis://h?db=2, false, 2, tutti",
    "redis://h/tutti/?db=2, false, 2, tutti",
    "redis://h/2?db=0, false, 0, 2",
    "redis://h/a?b=c?db=0, false, 0, a?b=c"
  })
  void isReadAsTyped(String typed, boolean tls, int database, String prefix) {
    assertThat(RedisUrl.parse(typed))
        .extracting(RedisUrl::tls, RedisUrl::database, RedisUrl::prefix)
        .containsExactly(tls, database, prefix);
  }

  @Test
  void aNumberIsRefusedWithASpellingForEachMeaning() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> RedisUrl.parse("redis://:secret@h/2/"))
        .withMessageContainingAll("redis://h:6379/tutti?db=2", "redis://h:6379/2?db=0")
        .withMessageNotContaining("secret");
  }

  @Test
  void credentialsAreDecodedAndNeverShown() {
    RedisUrl url = RedisUrl.parse("redis://me:p%2F+w/@x@h/2?db=0");

    assertThat(url.user()).contains("me");
    assertThat(url.password()).contains("p/+w/@x");
    assertThat(url).hasToString("redis://h:6379/2?db=0");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "redis://me:secret",
        "redis://secret@h",
        "redis:/:secret@h",
        "redis://:%secret@h",
        "redis://:secret@h:port",
        "redis://h/0?password=secret",
        "redis://:secret@h/a?db=two"
      })
  void aWrongOneIsRefusedWithoutItsPassword(String typed) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> RedisUrl.parse(typed))
        .withMessageContaining("Redis URL")
        .withMessageNotContaining("secret")
        .withNoCause();
  }
}
