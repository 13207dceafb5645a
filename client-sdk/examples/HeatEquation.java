import io.tutti.ArrayRange;
import io.tutti.Gathered;
import io.tutti.Group;
import io.tutti.Op;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.Tutti;
import io.tutti.Uneven;
import java.util.Arrays;
import java.util.Locale;

/**
 * The heat equation on a square plate whose edge stays at 0 degrees, by explicit finite
 * differences. Each rank has a strip of rows between two halo rows, which are copies of its
 * neighbours' nearest ones. Any number of ranks gives the same bits.
 *
 * <pre>
 * ./tutti run -n 4 client-sdk/examples/HeatEquation.java [SIDE STEPS]
 * </pre>
 */
public final class HeatEquation {
  /** Diffusivity times the time step, over the squared spacing. Above 0.25 it is unstable. */
  private static final double RATE = 0.2;

  private static final int STEPS_PER_REPORT = 500;
  private static final int UPWARD = 0;
  private static final int DOWNWARD = 1;

  private final Group world;
  private final int side;

  /** This rank's part of the plate. */
  private final int firstRow;

  private final int rows;

  private HeatEquation(Group world, int side) {
    this.world = world;
    this.side = side;
    firstRow = side * world.rank() / world.size();
    rows = side * (world.rank() + 1) / world.size() - firstRow;
  }

  public static void main(String[] args) {
    if (args.length != 0 && !String.join(" ", args).matches("\\d{1,4} \\d{1,9}")) {
      System.err.println(
          "Give the plate's side, below 10000, and the number of steps, or neither.");
      System.exit(2);
    }
    int side = args.length == 0 ? 512 : Integer.parseInt(args[0]);
    int steps = args.length == 0 ? 2000 : Integer.parseInt(args[1]);
    try (Group world = Tutti.init()) {
      if (side < world.size()) {
        throw new IllegalArgumentException("A side of " + side + " leaves some rank with no row.");
      }
      new HeatEquation(world, side).solve(steps);
    }
  }

  private void solve(int steps) {
    Strip now = new Strip();
    Strip next = new Strip();
    now.heatPatch();
    for (int step = 1; step <= steps; step++) {
      world.run(now.haloExchange);
      next.diffuseFrom(now);
      if (step % STEPS_PER_REPORT == 0) {
        double change = world.allReduce(next.largestChangeFrom(now), ReduceOp.MAX);
        if (world.rank() == 0) {
          System.out.printf(Locale.ROOT, "step %d largest change %.6e%n", step, change);
        }
      }
      Strip old = now;
      now = next;
      next = old;
    }

    try (Gathered plate = Uneven.gather(world, now.rows(1, rows), 0)) {
      if (plate != null) {
        double[] all = plate.tensor().toDoubleArray();
        double mean = Arrays.stream(all).average().orElseThrow();
        System.out.printf(Locale.ROOT, "mean %.6f checksum %08x%n", mean, Arrays.hashCode(all));
      }
    }
  }

  /** Temperatures, row by row: the upper halo, this rank's rows, and the lower halo. */
  private final class Strip {
    final double[] cells = new double[(rows + 2) * side];
    final Op<Void> haloExchange;

    Strip() {
      // With NO_RANK that half of a sendRecv does nothing, so the plate's edge keeps its zeros.
      int above = world.rank() > 0 ? world.rank() - 1 : Group.NO_RANK;
      int below = world.rank() < world.size() - 1 ? world.rank() + 1 : Group.NO_RANK;
      haloExchange =
          Op.all(
              Op.sendRecv(rows(1, 1), above, rows(rows + 1, 1), below, UPWARD),
              Op.sendRecv(rows(rows, 1), below, rows(0, 1), above, DOWNWARD));
    }

    /** Returns a tensor that is those rows themselves, not a copy. */
    Tensor rows(int first, int count) {
      return world.wrap(ArrayRange.of(cells).slice(first * side, count * side));
    }

    void heatPatch() {
      for (int row = 0; row < rows; row++) {
        if (firstRow + row >= side / 4 && firstRow + row < side / 2) {
          Arrays.fill(cells, (row + 1) * side + side / 4, (row + 1) * side + 3 * side / 4, 100);
        }
      }
    }

    /** The first and last columns are the plate's edge. */
    void diffuseFrom(Strip before) {
      double[] old = before.cells;
      for (int row = 1; row <= rows; row++) {
        for (int i = row * side + 1; i < (row + 1) * side - 1; i++) {
          double around = old[i - side] + old[i + side] + old[i - 1] + old[i + 1];
          cells[i] = old[i] + RATE * (around - 4 * old[i]);
        }
      }
    }

    double largestChangeFrom(Strip before) {
      double largest = 0;
      for (int i = side; i < (rows + 1) * side; i++) {
        largest = Math.max(largest, Math.abs(cells[i] - before.cells[i]));
      }
      return largest;
    }
  }
}
