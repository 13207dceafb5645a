package io.tutti.it.cases;

import static java.util.stream.Collectors.groupingBy;

import com.google.common.base.Splitter;
import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Group;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import io.tutti.internal.spi.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** Replays results recorded from Gloo. It and what it uses compile for Java 17. */
public final class Conformance {
  private Conformance() {}

  /** Takes the table's path, a coordinator's address or {@code local:N}, and a device. */
  public static void main(String[] args) throws IOException {
    try (Cluster cluster = cluster(args[1])) {
      int passed = run(Files.readAllLines(Path.of(args[0])), cluster, device(args[2]));
      System.out.println(passed + " cases passed on Java " + Runtime.version().feature());
    }
  }

  /** Opens the cluster at {@code HOST:PORT}, or embeds one of N workers for {@code local:N}. */
  static Cluster cluster(String where) {
    return where.startsWith("local:")
        ? Tutti.local(Integer.parseInt(where.substring("local:".length())))
        : Tutti.connect(where);
  }

  /** Reads {@code cpu} or {@code cuda:N}. */
  static Device device(String name) {
    return name.equals("cpu")
        ? Device.cpu()
        : Device.cuda(Integer.parseInt(name.substring("cuda:".length())));
  }

  /** Checks every row of the table, whose first line is its header, and returns how many passed. */
  public static int run(List<String> table, Cluster cluster, Device device) {
    AtomicInteger passed = new AtomicInteger();
    rows(table).stream()
        .collect(groupingBy(row -> row.collective().size()))
        .forEach(
            (size, rows) -> {
              Case.onRanks(cluster, size, world -> rows.forEach(row -> row.check(world, device)));
              passed.addAndGet(rows.size());
            });
    return passed.get();
  }

  static List<Row> rows(List<String> table) {
    return table.stream().skip(1).map(Row::parse).toList();
  }

  record Row(Collective collective, List<byte[]> inputs, List<byte[]> outputs) {
    static Row parse(String line) {
      List<String> columns = Splitter.on('\t').splitToList(line);
      Kind kind =
          Arrays.stream(Kind.values())
              .filter(known -> known.method().equalsIgnoreCase(columns.get(0)))
              .findAny()
              .orElseThrow();
      DType type = DType.valueOf(columns.get(1));
      ReduceOp reduction = Collective.reduces(kind) ? ReduceOp.valueOf(columns.get(2)) : null;
      int size = Integer.parseInt(columns.get(3));
      int root = Collective.isRooted(kind) ? Integer.parseInt(columns.get(4)) : 0;
      List<byte[]> inputs = tensors(columns.get(5));
      int blocks = new Collective(kind, type, 1, reduction, root, size).inCount(root);
      int count = inputs.get(root).length / type.bytes() / blocks;
      return new Row(
          new Collective(kind, type, count, reduction, root, size),
          inputs,
          tensors(columns.get(6)));
    }

    private static List<byte[]> tensors(String column) {
      return Splitter.on(',')
          .splitToStream(column)
          .map(hex -> HexFormat.of().parseHex(hex.equals("-") ? "" : hex))
          .toList();
    }

    byte[] input(int rank) {
      return collective.inCount(rank) == 0 ? new byte[0] : inputs.get(rank);
    }

    byte[] output(int rank) {
      boolean untouched = collective.kind() == Kind.REDUCE && rank != collective.root();
      return untouched ? input(rank) : outputs.get(rank);
    }

    void check(Group world, Device device) {
      collective.check(world, device, input(world.rank()), output(world.rank()));
    }
  }
}
