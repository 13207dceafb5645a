import io.tutti.ArrayRange;
import io.tutti.Group;
import io.tutti.Op;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.util.Locale;

/**
 * Times the exchange of the example HeatEquation, by the method in docs/performance.md. In place of
 * the stencil, a step writes each cache line of its outer rows, and reads each of its halos.
 *
 * <p>Argument: the bytes of a row, as a comma list. mpi_halo.c is its twin.
 */
public final class HaloExchange {
  private static final int LINE_DOUBLES = 64 / Double.BYTES;
  private static final int ROWS = 2;
  private static final int UPWARD = 0;
  private static final int DOWNWARD = 1;

  private final Group world;
  private final int side;
  private final int above;
  private final int below;

  /** As in the example, two strips take turns. */
  private final Strip[] strips;

  private long steps;

  private HaloExchange(Group world, int side) {
    this.world = world;
    this.side = side;
    above = world.rank() > 0 ? world.rank() - 1 : Group.NO_RANK;
    below = world.rank() < world.size() - 1 ? world.rank() + 1 : Group.NO_RANK;
    strips = new Strip[] {new Strip(), new Strip()};
  }

  public static void main(String[] args) {
    try (Group world = Tutti.init()) {
      for (String bytes : args[0].split(",", -1)) {
        HaloExchange plate = new HaloExchange(world, Integer.parseInt(bytes) / Double.BYTES);
        double seconds = new Stopwatch(world).time(Stopwatch.repeating(plate::step));
        if (world.rank() == 0) {
          System.out.printf(Locale.ROOT, "halo,%d,%s,%.3f%n", world.size(), bytes, seconds * 1e6);
        }
      }
    }
  }

  private void step() {
    Strip strip = strips[(int) (++steps % 2)];
    strip.write(1, above);
    strip.write(ROWS, below);
    world.run(strip.haloExchange);
    strip.check(0, above);
    strip.check(ROWS + 1, below);
  }

  private final class Strip {
    final double[] cells = new double[(ROWS + 2) * side];
    final Op<Void> haloExchange =
        Op.all(
            Op.sendRecv(row(1), above, row(ROWS + 1), below, UPWARD),
            Op.sendRecv(row(ROWS), below, row(0), above, DOWNWARD));

    Tensor row(int row) {
      return world.wrap(ArrayRange.of(cells).slice(row * side, side));
    }

    void write(int row, int neighbour) {
      if (neighbour == Group.NO_RANK) {
        return;
      }
      double value = (double) steps + world.rank();
      for (int i = row * side; i < (row + 1) * side; i += LINE_DOUBLES) {
        cells[i] = value;
      }
    }

    void check(int row, int neighbour) {
      if (neighbour == Group.NO_RANK) {
        return;
      }
      double value = (double) steps + neighbour;
      for (int i = row * side; i < (row + 1) * side; i += LINE_DOUBLES) {
        if (cells[i] != value) {
          throw new IllegalStateException("a halo is wrong in step " + steps);
        }
      }
    }
  }
}
