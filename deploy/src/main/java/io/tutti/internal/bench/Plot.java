package io.tutti.internal.bench;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;

import com.google.errorprone.annotations.FormatMethod;
import io.tutti.internal.rpc.Units;
import java.math.BigDecimal;
import java.util.DoubleSummaryStatistics;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;

/** Draws time a call against size as SVG, on logarithmic axes, with a line for each operation. */
final class Plot {
  private static final int WIDTH = 860;
  private static final int HEIGHT = 480;
  private static final int LEFT = 80;
  private static final int RIGHT = 690;
  private static final int TOP = 50;
  private static final int BOTTOM = 425;
  private static final int LEGEND_STEP = 22;
  private static final List<String> COLORS =
      List.of(
          "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f",
          "#bcbd22", "#17becf");

  /** A range of exponents, laid along a range of pixels. */
  private record Axis(int low, int high, int fromPixel, int toPixel) {
    static Axis of(List<Result> results, ToDoubleFunction<Result> exponent, int from, int to) {
      DoubleSummaryStatistics range = results.stream().mapToDouble(exponent).summaryStatistics();
      int low = (int) Math.floor(range.getMin());
      return new Axis(low, Math.max(low + 1, (int) Math.ceil(range.getMax())), from, to);
    }

    double pixel(double exponent) {
      return fromPixel + (exponent - low) / (high - low) * (toPixel - fromPixel);
    }
  }

  private final StringBuilder svg = new StringBuilder();
  private final Axis sizes;
  private final Axis times;

  private Plot(List<Result> results) {
    sizes = Axis.of(results, Plot::sizeExponent, LEFT, RIGHT);
    times = Axis.of(results, Plot::timeExponent, BOTTOM, TOP);
  }

  /** Returns the picture of at least one result. An operation without data is drawn at 1 byte. */
  static String draw(List<Result> results) {
    Plot plot = new Plot(results);
    plot.frame(results.getFirst());
    Map<TimedOperation, List<Result>> lines =
        results.stream()
            .collect(groupingBy(result -> result.cell().operation(), LinkedHashMap::new, toList()));
    int index = 0;
    for (List<Result> line : lines.values()) {
      plot.line(line, index++);
    }
    return plot.svg.append("</svg>\n").toString();
  }

  private static double sizeExponent(Result result) {
    return Math.log((double) Math.max(1, result.cell().bytes())) / Math.log(2);
  }

  /** Of microseconds. */
  private static double timeExponent(Result result) {
    return Math.log10(Math.max(result.secondsPerCall(), 1e-9) * 1e6);
  }

  private void frame(Result any) {
    add(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif'"
            + " font-size='13'><rect width='100%%' height='100%%' fill='white'/>",
        WIDTH, HEIGHT);
    add(
        "<text x='%d' y='28' font-size='16'>Microseconds a call: %d ranks, %s in %s on %s</text>",
        LEFT, any.ranks(), any.cell().type(), any.cell().describeData(), any.cell().device());
    for (int exponent = times.low; exponent <= times.high; exponent++) {
      double y = times.pixel(exponent);
      String label = BigDecimal.ONE.scaleByPowerOfTen(exponent).toPlainString();
      add("<path d='M%d %.1fH%d' stroke='#ddd'/>", LEFT, y, RIGHT);
      add("<text x='%d' y='%.1f' text-anchor='end'>%s</text>", LEFT - 8, y + 4, label);
    }
    int step = 1 + (sizes.high - sizes.low) / 10;
    for (int exponent = sizes.low; exponent <= sizes.high; exponent += step) {
      double x = sizes.pixel(exponent);
      String label = Units.formatSize(1L << exponent);
      add("<path d='M%.1f %dV%d' stroke='#ddd'/>", x, TOP, BOTTOM);
      add("<text x='%.1f' y='%d' text-anchor='middle'>%s</text>", x, BOTTOM + 20, label);
    }
    add(
        "<text x='%d' y='%d' text-anchor='middle'>one rank's block</text>",
        (LEFT + RIGHT) / 2, BOTTOM + 42);
  }

  private void line(List<Result> line, int index) {
    String color = COLORS.get(index % COLORS.size());
    String points = line.stream().map(this::point).collect(joining(" "));
    add("<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>", points, color);
    for (Result result : line) {
      add("<circle transform='translate(%s)' r='3' fill='%s'/>", point(result), color);
    }
    int y = TOP + 10 + index * LEGEND_STEP;
    add("<path d='M%d %dh24' stroke='%s' stroke-width='3'/>", RIGHT + 20, y, color);
    add("<text x='%d' y='%d'>%s</text>", RIGHT + 52, y + 4, line.getFirst().cell().operation());
  }

  private String point(Result result) {
    double x = sizes.pixel(sizeExponent(result));
    return String.format(Locale.ROOT, "%.1f,%.1f", x, times.pixel(timeExponent(result)));
  }

  @FormatMethod
  private void add(String format, Object... values) {
    svg.append(String.format(Locale.ROOT, format, values)).append('\n');
  }
}
