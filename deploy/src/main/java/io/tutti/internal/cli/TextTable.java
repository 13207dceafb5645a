package io.tutti.internal.cli;

import static java.util.stream.Collectors.joining;

import com.google.common.base.CharMatcher;
import com.google.common.base.Strings;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Columns of text for a terminal. */
final class TextTable {
  private final List<List<String>> rows = new ArrayList<>();
  private final int mostRows;
  private int cut;

  TextTable(int mostRows, String... head) {
    this.mostRows = mostRows;
    rows.add(List.of(head));
  }

  void add(Object... cells) {
    if (rows.size() > mostRows) {
      cut++;
    } else {
      rows.add(Stream.of(cells).map(TextTable::printable).toList());
    }
  }

  String or(String ifEmpty) {
    if (rows.size() == 1) {
      return ifEmpty;
    }
    int[] widths = new int[rows.getFirst().size()];
    for (List<String> row : rows) {
      Arrays.setAll(widths, column -> Math.max(widths[column], row.get(column).length()));
    }
    return rows.stream().map(row -> line(row, widths)).collect(joining("\n"))
        + (cut == 0 ? "" : "\nand " + cut + " more, which --json lists");
  }

  private static String line(List<String> row, int[] widths) {
    return IntStream.range(0, widths.length)
        .mapToObj(column -> Strings.padEnd(row.get(column), widths[column], ' '))
        .collect(joining("  "))
        .stripTrailing();
  }

  /** Names and failures are users' text, which must not steer the terminal. */
  static String printable(Object value) {
    String text = CharMatcher.javaIsoControl().replaceFrom(value.toString(), ' ');
    return text.isEmpty() ? "-" : text;
  }
}
