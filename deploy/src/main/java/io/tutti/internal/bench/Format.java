package io.tutti.internal.bench;

import static java.util.stream.Collectors.joining;

import com.google.gson.JsonObject;
import io.tutti.internal.rpc.Units;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;

/** How results are written: a head, and a row for each as soon as it is known. */
public enum Format {
  TABLE,
  CSV,
  JSON;

  private record Field(String name, Function<Result, Object> value) {}

  private static final MathContext PRECISION = new MathContext(6);
  private static final List<Field> FIELDS =
      List.of(
          new Field("op", result -> result.cell().operation().toString()),
          new Field("type", result -> lowerCase(result.cell().type())),
          new Field("device", result -> result.cell().device().toString()),
          new Field("mode", result -> lowerCase(result.cell().mode())),
          new Field("ranks", Result::ranks),
          new Field("bytes", result -> result.cell().bytes()),
          new Field("calls", Result::calls),
          new Field("seconds", result -> round(result.seconds())),
          new Field("ms_per_call", result -> round(result.secondsPerCall() * 1e3)),
          new Field("mib_per_s", result -> round(result.blockMebibytesPerSecond())),
          new Field("algbw_gb_per_s", result -> round(result.algorithmGigabytesPerSecond())),
          new Field("busbw_gb_per_s", result -> round(result.busGigabytesPerSecond())),
          new Field("check", Format::verdict),
          new Field("data", result -> lowerCase(result.cell().data())),
          new Field("memory", result -> lowerCase(result.cell().memory())));

  String head() {
    return switch (this) {
      case TABLE ->
          "%-13s %10s %8s %8s %11s %10s %10s %10s  %-12s  %s\n"
              .formatted(
                  "op",
                  "size",
                  "calls",
                  "seconds",
                  "ms/call",
                  "MiB/s",
                  "algbw GB/s",
                  "busbw GB/s",
                  "data",
                  "check");
      case CSV -> FIELDS.stream().map(Field::name).collect(joining(",", "", "\n"));
      case JSON -> "[\n";
    };
  }

  String row(Result result, boolean isLast) {
    return switch (this) {
      case TABLE ->
          String.format(
              Locale.ROOT,
              "%-13s %10s %8d %8.3f %11.6f %10.1f %10.3f %10.3f  %-12s  %s\n",
              result.cell().operation(),
              Units.formatSize(result.cell().bytes()),
              result.calls(),
              result.seconds(),
              result.secondsPerCall() * 1e3,
              result.blockMebibytesPerSecond(),
              result.algorithmGigabytesPerSecond(),
              result.busGigabytesPerSecond(),
              result.cell().describeData(),
              verdict(result));
      case CSV ->
          FIELDS.stream()
              .map(field -> field.value().apply(result).toString())
              .collect(joining(",", "", "\n"));
      case JSON -> "  " + json(result) + (isLast ? "\n]\n" : ",\n");
    };
  }

  private static JsonObject json(Result result) {
    JsonObject object = new JsonObject();
    for (Field field : FIELDS) {
      switch (field.value().apply(result)) {
        case Number number -> object.addProperty(field.name(), number);
        case Object text -> object.addProperty(field.name(), text.toString());
      }
    }
    return object;
  }

  private static String verdict(Result result) {
    return result.faults().isEmpty() ? "ok" : "WRONG";
  }

  private static BigDecimal round(double value) {
    return new BigDecimal(new BigDecimal(value, PRECISION).toPlainString());
  }

  private static String lowerCase(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT);
  }
}
