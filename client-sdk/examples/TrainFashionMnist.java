import io.tutti.ArrayRange;
import io.tutti.Group;
import io.tutti.Op;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.zip.GZIPInputStream;

/**
 * Data-parallel training: softmax regression on Fashion-MNIST (Xiao, Rasul and Vollgraf). Each rank
 * computes the gradients of its share of a batch in plain arrays, which Tutti sums in place.
 *
 * <p>Each half of the weights stands for a layer: its allreduce runs while the next one's gradients
 * are computed. A model this small has little to gain by that, but a deep one is trained in just
 * this way.
 *
 * <pre>
 * ./tutti run -n 4 client-sdk/examples/TrainFashionMnist.java /usr/share/datasets/fashion-mnist
 * </pre>
 */
public final class TrainFashionMnist {
  private static final int PIXELS = 28 * 28;
  private static final int CLASSES = 10;
  private static final int INPUTS = PIXELS + 1; // the last is always 1, so its weight is the bias
  private static final int LAYERS = 2;
  private static final int ROWS = CLASSES / LAYERS; // in a layer, one for each class
  private static final int BATCH = 240;
  private static final int EPOCHS = 5;
  private static final float RATE = 0.1f;

  /** All ranks keep the same values. */
  private final float[][] weights = new float[LAYERS][ROWS * INPUTS];

  private final float[][] gradients = new float[LAYERS][ROWS * INPUTS];

  private TrainFashionMnist() {}

  public static void main(String[] args) throws IOException {
    if (args.length != 1 || !Files.isDirectory(Path.of(args[0]))) {
      System.err.println(
          (args.length == 1 ? "There is no folder " + args[0] + ". " : "")
              + "Give the folder of Fashion-MNIST's four .gz files. Debian's package"
              + " dataset-fashion-mnist puts them in /usr/share/datasets/fashion-mnist.");
      System.exit(2);
    }
    Images training = new Images(Path.of(args[0]), "train");
    Images test = new Images(Path.of(args[0]), "t10k");
    TrainFashionMnist trainer = new TrainFashionMnist();
    try (Group world = Tutti.init()) {
      for (int epoch = 1; epoch <= EPOCHS; epoch++) {
        for (int start = 0; start + BATCH <= training.count(); start += BATCH) {
          trainer.step(world, training, start);
        }
        trainer.report(world, test, epoch);
      }
    }
  }

  private void step(Group world, Images images, int start) {
    List<float[]> inputs = new ArrayList<>();
    List<float[]> errors = new ArrayList<>();
    for (int row = start + world.rank(); row < start + BATCH; row += world.size()) {
      float[] input = images.inputs(row);
      float[] error = predict(input);
      error[images.label(row)] -= 1;
      inputs.add(input);
      errors.add(error);
    }

    List<CompletableFuture<Void>> sums = new ArrayList<>();
    for (int layer = 0; layer < LAYERS; layer++) {
      float[] gradient = gradients[layer];
      Arrays.fill(gradient, 0);
      for (int row = 0; row < ROWS; row++) {
        for (int i = 0; i < inputs.size(); i++) {
          addScaled(gradient, row * INPUTS, errors.get(i)[layer * ROWS + row], inputs.get(i));
        }
      }
      // The tensor is the array itself, which is Tutti's until the future is done.
      sums.add(world.submit(Op.allReduce(world.wrap(ArrayRange.of(gradient)), ReduceOp.SUM)));
    }

    for (int layer = 0; layer < LAYERS; layer++) {
      sums.get(layer).join();
      // Summing, and then dividing by the batch, is right even if the ranks' shares differ.
      addScaled(weights[layer], 0, -RATE / BATCH, gradients[layer]);
    }
  }

  static void addScaled(float[] target, int from, float scale, float[] values) {
    for (int i = 0; i < values.length; i++) {
      target[from + i] += scale * values[i];
    }
  }

  private void report(Group world, Images images, int epoch) {
    double[] lossAndAccuracy = new double[2];
    for (int row = world.rank(); row < images.count(); row += world.size()) {
      float[] odds = predict(images.inputs(row));
      int best = 0;
      for (int c = 1; c < CLASSES; c++) {
        best = odds[c] > odds[best] ? c : best;
      }
      lossAndAccuracy[0] -= Math.log(odds[images.label(row)]) / images.count();
      lossAndAccuracy[1] += best == images.label(row) ? 1.0 / images.count() : 0;
    }
    world.allReduce(lossAndAccuracy, ReduceOp.SUM);
    if (world.rank() == 0) {
      System.out.printf(
          Locale.ROOT,
          "epoch %d test loss %.4f accuracy %.4f%n",
          epoch,
          lossAndAccuracy[0],
          lossAndAccuracy[1]);
    }
  }

  /** Returns each class's probability. */
  private float[] predict(float[] inputs) {
    float[] scores = new float[CLASSES];
    float highest = Float.NEGATIVE_INFINITY;
    for (int c = 0; c < CLASSES; c++) {
      float[] layer = weights[c / ROWS];
      int from = c % ROWS * INPUTS;
      float score = 0;
      for (int i = 0; i < INPUTS; i++) {
        score += layer[from + i] * inputs[i];
      }
      scores[c] = score;
      highest = Math.max(highest, score);
    }
    float total = 0;
    for (int c = 0; c < CLASSES; c++) {
      scores[c] = (float) Math.exp(scores[c] - highest);
      total += scores[c];
    }
    for (int c = 0; c < CLASSES; c++) {
      scores[c] /= total;
    }
    return scores;
  }

  /** Labelled images, from a pair of gzipped IDX files. */
  static final class Images {
    private final byte[] pixels;
    private final byte[] labels;

    Images(Path folder, String name) throws IOException {
      pixels = readIdx(folder.resolve(name + "-images-idx3-ubyte.gz"));
      labels = readIdx(folder.resolve(name + "-labels-idx1-ubyte.gz"));
    }

    int count() {
      return labels.length;
    }

    int label(int row) {
      return labels[row];
    }

    float[] inputs(int row) {
      float[] values = new float[INPUTS];
      for (int p = 0; p < PIXELS; p++) {
        values[p] = Byte.toUnsignedInt(pixels[row * PIXELS + p]) / 255f;
      }
      values[PIXELS] = 1;
      return values;
    }

    private static byte[] readIdx(Path file) throws IOException {
      try (var in = new DataInputStream(new GZIPInputStream(Files.newInputStream(file), 1 << 16))) {
        int length = 1;
        for (int dimensions = in.readInt() & 0xff; dimensions > 0; dimensions--) {
          length *= in.readInt();
        }
        byte[] values = new byte[length];
        in.readFully(values);
        return values;
      }
    }
  }
}
