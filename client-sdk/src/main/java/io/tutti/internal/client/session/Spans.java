package io.tutti.internal.client.session;

import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Span;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Arithmetic on spans, for the operations that are built of several calls. */
public final class Spans {
  private Spans() {}

  /** Returns part of a span, counted in elements. */
  public static Span slice(Span span, long offset, long count) {
    return new Span(
        span.buffer(), span.type(), span.offset() + offset * span.type().bytes(), count);
  }

  public static void checkDisjoint(String operation, List<Span> spans) {
    Map<Buffer, Span> previous = new HashMap<>();
    for (Span span : spans.stream().sorted(Comparator.comparingLong(Span::offset)).toList()) {
      Span before = span.count() == 0 ? null : previous.put(span.buffer(), span);
      if (before != null && CallChecks.overlap(before, span)) {
        throw new IllegalArgumentException(operation + ": two of the tensors overlap");
      }
    }
  }
}
