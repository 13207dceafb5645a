package io.tutti.internal.coordinator.persistence;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

final class StorageSpecTest {
  @ParameterizedTest
  @CsvSource({
    "' FILE:/var/lib/tutti/ ', file:/var/lib/tutti",
    "file:///var/lib/tutti, file:/var/lib/tutti",
    "redis://localhost:7000/a/b/, redis://localhost:7000/a/b",
    "redis://[::1]:7000/, redis://[::1]:7000/tutti",
    "Redis://[::1], redis://[::1]:6379/tutti",
    "redis://:secret@cache/x, redis://cache:6379/x"
  })
  void valuesAreReadAsPeopleTypeThem(String typed, String meant) {
    assertThat(StorageSpec.parse(typed)).hasToString(meant);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "file:", "/var/lib", "redis://", "redis://h:port", "x://u:secret@h"})
  void aWrongValueNamesTheFlag(String typed) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> StorageSpec.parse(typed))
        .withMessageContaining("--state")
        .withMessageNotContaining("secret");
  }
}
