package io.tutti;

import com.google.common.base.Utf8;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Argument checks that the API's classes share. */
final class Arguments {
  private Arguments() {}

  static <T> T given(@Nullable T value, String name) {
    if (value == null) {
      throw new IllegalArgumentException(name + " is null");
    }
    return value;
  }

  /** Returns an immutable copy of a list that holds no null. */
  static <T> List<T> allGiven(@Nullable List<? extends T> values, String name) {
    for (T value : given(values, name)) {
      given(value, "an element of " + name);
    }
    return List.copyOf(given(values, name));
  }

  /** Refuses a lone surrogate, which would travel as {@code ?} and so equal other text. */
  static String text(@Nullable String value, String what) {
    String text = given(value, what);
    try {
      var unused = Utf8.encodedLength(text);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(what + " has no UTF-8 form: " + e.getMessage(), e);
    }
    return text;
  }

  static String name(@Nullable String name, String what) {
    String text = text(name, what);
    if (text.isBlank()) {
      throw new IllegalArgumentException(what + " is empty");
    }
    return text;
  }

  static int atLeast(int least, int value, String name) {
    if (value < least) {
      throw new IllegalArgumentException(name + " must be at least " + least + ", not " + value);
    }
    return value;
  }

  static void checkRange(long offset, long count, long length, String unit) {
    if (offset < 0 || count < 0 || count > length - offset) {
      throw new IllegalArgumentException(
          "%s %s at offset %s do not fit in %s".formatted(count, unit, offset, length));
    }
  }
}
