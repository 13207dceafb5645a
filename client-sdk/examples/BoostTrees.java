import io.tutti.Group;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import java.util.Random;
import java.util.zip.GZIPInputStream;

/**
 * Gradient-boosted trees on Fashion-MNIST (Xiao, Rasul and Vollgraf). Each rank holds a share of
 * the images, and sums their gradients in a histogram for each node and pixel. One allreduce for
 * each level of a tree adds up the histograms, and then every rank picks the same splits.
 *
 * <p>Gradients are fixed-point integers, whose sums do not depend on their order. So any number of
 * ranks grows exactly the trees that one does.
 *
 * <pre>
 * ./tutti run -n 4 client-sdk/examples/BoostTrees.java /usr/share/datasets/fashion-mnist [ROUNDS]
 * </pre>
 */
public final class BoostTrees {
  private static final int PIXELS = 28 * 28;
  private static final int CLASSES = 10;
  private static final int BINS = 16;
  private static final int DEPTH = 6;
  private static final int LEAVES = 1 << DEPTH;
  private static final int PIXELS_PER_TREE = 64;
  private static final double RATE = 0.3;
  private static final double L2_PENALTY = 1;

  /** One, in fixed point. */
  private static final double UNIT = 1 << 30;

  private final Group world;
  private final Images training;
  private final Images test;

  /** Every rank has the same seed, and so draws the same pixels. */
  private final Random random = new Random(1);

  private BoostTrees(Group world, Path folder) throws IOException {
    this.world = world;
    training = new Images(folder, "train", world);
    test = new Images(folder, "t10k", world);
  }

  public static void main(String[] args) throws IOException {
    if (args.length < 1
        || args.length > 2
        || !Files.isDirectory(Path.of(args[0]))
        || (args.length == 2 && !args[1].matches("\\d{1,9}"))) {
      System.err.println(
          "Give the folder of Fashion-MNIST's four .gz files, and if you like a number of rounds."
              + " Debian's package dataset-fashion-mnist puts them in /usr/share/datasets/fashion-mnist.");
      System.exit(2);
    }
    int rounds = args.length == 2 ? Integer.parseInt(args[1]) : 10;
    try (Group world = Tutti.init()) {
      BoostTrees model = new BoostTrees(world, Path.of(args[0]));
      for (int round = 1; round <= rounds; round++) {
        model.boost();
        model.report(round);
      }
    }
  }

  /** Adds a tree for each class, by a Newton step on the cross-entropy. */
  private void boost() {
    double[][] odds = new double[training.count][];
    Arrays.setAll(odds, training::odds);
    long[] gradients = new long[training.count];
    long[] hessians = new long[training.count];
    for (int c = 0; c < CLASSES; c++) {
      for (int row = 0; row < training.count; row++) {
        double p = odds[row][c];
        gradients[row] = Math.round(UNIT * (training.labels[row] == c ? p - 1 : p));
        hessians[row] = Math.round(UNIT * p * (1 - p));
      }
      Tree tree = grow(gradients, hessians);
      training.addScores(c, tree);
      test.addScores(c, tree);
    }
  }

  private Tree grow(long[] gradients, long[] hessians) {
    int[] pixels = random.ints(0, PIXELS).distinct().limit(PIXELS_PER_TREE).toArray();
    Tree tree = new Tree();
    int[] nodeOf = new int[training.count];
    Arrays.fill(nodeOf, 1);
    // A level of this width has the nodes from width to 2 * width - 1.
    for (int width = 1; width < LEAVES; width *= 2) {
      long[] histograms = new long[slot(width, 0, 0)];
      for (int feature = 0; feature < pixels.length; feature++) {
        byte[] bins = training.bins[pixels[feature]];
        for (int row = 0; row < training.count; row++) {
          int slot = slot(nodeOf[row] - width, feature, bins[row]);
          histograms[slot] += gradients[row];
          histograms[slot + 1] += hessians[row];
        }
      }

      world.allReduce(histograms, ReduceOp.SUM);

      for (int index = 0; index < width; index++) {
        tree.splits[width + index] = bestSplit(histograms, index, pixels);
      }
      Arrays.setAll(nodeOf, row -> tree.child(nodeOf[row], training, row));
    }
    return tree;
  }

  /** Returns where a bin's sum of gradients is. Its sum of hessians follows. */
  private static int slot(int node, int feature, int bin) {
    return 2 * ((node * PIXELS_PER_TREE + feature) * BINS + bin);
  }

  /** The last bin's split sends every image left, and so wins where no other gains. */
  private static Split bestSplit(long[] histograms, int node, int[] pixels) {
    Sums all = Sums.NONE;
    for (int bin = 0; bin < BINS; bin++) {
      all = all.plus(histograms, slot(node, 0, bin));
    }
    Split best = new Split(pixels[0], BINS - 1, all, Sums.NONE);
    for (int feature = 0; feature < pixels.length; feature++) {
      Sums left = Sums.NONE;
      for (int bin = 0; bin < BINS - 1; bin++) {
        left = left.plus(histograms, slot(node, feature, bin));
        Split split = new Split(pixels[feature], bin, left, all.minus(left));
        best = split.gain() > best.gain() ? split : best;
      }
    }
    return best;
  }

  private void report(int round) {
    double[] totals = {0, 0, test.count}; // loss, right answers, images
    for (int row = 0; row < test.count; row++) {
      double[] odds = test.odds(row);
      int best = 0;
      for (int c = 1; c < CLASSES; c++) {
        best = odds[c] > odds[best] ? c : best;
      }
      totals[0] -= Math.log(odds[test.labels[row]]);
      totals[1] += best == test.labels[row] ? 1 : 0;
    }
    world.allReduce(totals, ReduceOp.SUM);
    if (world.rank() == 0) {
      System.out.printf(
          Locale.ROOT,
          "round %d test loss %.6f accuracy %.4f%n",
          round,
          totals[0] / totals[2],
          totals[1] / totals[2]);
    }
  }

  /** The gradients and hessians of some images, added up. */
  private record Sums(long gradient, long hessian) {
    static final Sums NONE = new Sums(0, 0);

    Sums plus(long[] histograms, int slot) {
      return new Sums(gradient + histograms[slot], hessian + histograms[slot + 1]);
    }

    Sums minus(Sums part) {
      return new Sums(gradient - part.gradient, hessian - part.hessian);
    }

    /** Returns the change of score that lowers their loss most. */
    double step() {
      return -gradient / (hessian + L2_PENALTY * UNIT);
    }

    double gain() {
      return -gradient * step();
    }
  }

  private record Split(int pixel, int lastBinOfLeft, Sums left, Sums right) {
    double gain() {
      return left.gain() + right.gain();
    }
  }

  /** A full binary tree. Its root is node 1, and node n's children are 2n and 2n + 1. */
  private static final class Tree {
    final Split[] splits = new Split[LEAVES];

    int child(int node, Images images, int row) {
      Split split = splits[node];
      return 2 * node + (images.bins[split.pixel][row] > split.lastBinOfLeft ? 1 : 0);
    }

    double predict(Images images, int row) {
      int node = 1;
      while (node < LEAVES) {
        node = child(node, images, row);
      }
      Split last = splits[node / 2];
      return RATE * (node % 2 == 0 ? last.left : last.right).step();
    }
  }

  /** This rank's share of a pair of gzipped IDX files, and the trees' scores for it so far. */
  private static final class Images {
    final int count;
    final byte[] labels;

    /** By pixel, and then by image. */
    final byte[][] bins;

    private final double[][] scores;

    Images(Path folder, String name, Group world) throws IOException {
      labels = readShare(folder.resolve(name + "-labels-idx1-ubyte.gz"), world);
      count = labels.length;
      scores = new double[count][CLASSES];
      bins = new byte[PIXELS][count];
      byte[] pixels = readShare(folder.resolve(name + "-images-idx3-ubyte.gz"), world);
      for (int i = 0; i < pixels.length; i++) {
        bins[i % PIXELS][i / PIXELS] = (byte) (Byte.toUnsignedInt(pixels[i]) * BINS / 256);
      }
    }

    void addScores(int c, Tree tree) {
      for (int row = 0; row < count; row++) {
        scores[row][c] += tree.predict(this, row);
      }
    }

    /** Returns each class's probability. Unlike Math, StrictMath gives the same bits anywhere. */
    double[] odds(int row) {
      double highest = Arrays.stream(scores[row]).max().orElseThrow();
      double[] odds = Arrays.stream(scores[row]).map(s -> StrictMath.exp(s - highest)).toArray();
      double total = Arrays.stream(odds).sum();
      return Arrays.stream(odds).map(weight -> weight / total).toArray();
    }

    private static byte[] readShare(Path file, Group world) throws IOException {
      try (var in = new DataInputStream(new GZIPInputStream(Files.newInputStream(file), 1 << 16))) {
        int dimensions = in.readInt() & 0xff;
        long rows = in.readInt();
        int rowBytes = 1;
        for (int dimension = 1; dimension < dimensions; dimension++) {
          rowBytes *= in.readInt();
        }
        long first = rows * world.rank() / world.size();
        long end = rows * (world.rank() + 1) / world.size();
        in.skipNBytes(first * rowBytes);
        byte[] values = new byte[Math.toIntExact((end - first) * rowBytes)];
        in.readFully(values);
        return values;
      }
    }
  }
}
