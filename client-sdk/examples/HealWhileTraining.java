import io.tutti.ArrayRange;
import io.tutti.Group;
import io.tutti.RankFailedException;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;

/**
 * Trains on Fashion-MNIST while ranks die or move. A survivor hands each replacement its weights,
 * so the run ends with the very weights of an undisturbed one, and needs no checkpoint.
 *
 * <pre>
 * ./tutti run -n 4 --max-restarts 2 client-sdk/examples/HealWhileTraining.java \
 *     /usr/share/datasets/fashion-mnist 0@300 2@800
 * </pre>
 *
 * Each {@code RANK@STEP} has that rank's first process halt there, as if by {@code kill -9}.
 */
public final class HealWhileTraining {
  private static final int CLASSES = 10;
  private static final int INPUTS = 28 * 28 + 1;
  private static final int WEIGHTS = CLASSES * INPUTS;
  private static final int BATCH = 240;
  private static final int STEPS = 1250;
  private static final float RATE = 0.1f;

  /** A launcher replaces only a process that fails. */
  private static final int EXIT_TO_MOVE = 75;

  private final TrainFashionMnist.Images images;
  private final List<String> deaths;

  // All that a replacement lacks. They change together, and only after a call has succeeded.
  private float[] weights = new float[WEIGHTS];
  private int step;

  private HealWhileTraining(TrainFashionMnist.Images images, List<String> deaths) {
    this.images = images;
    this.deaths = deaths;
  }

  public static void main(String[] args) throws IOException {
    List<String> deaths = Arrays.stream(args).skip(1).toList();
    if (args.length == 0
        || !Files.isDirectory(Path.of(args[0]))
        || !deaths.stream().allMatch(death -> death.matches("\\d+@\\d+"))) {
      System.err.println("Give the folder of Fashion-MNIST's .gz files, and then any RANK@STEP.");
      System.exit(2);
    }
    Path folder = Path.of(args[0]);
    var trainer = new HealWhileTraining(new TrainFashionMnist.Images(folder, "train"), deaths);
    boolean finished;
    try (Group world = Tutti.init()) {
      finished = trainer.trainAndHeal(world);
      if (finished && world.rank() == 0) {
        trainer.report(new TrainFashionMnist.Images(folder, "t10k"));
      }
    }
    System.exit(finished ? 0 : EXIT_TO_MOVE);
  }

  /** Returns false if this rank should leave early, for a replacement on another worker. */
  private boolean trainAndHeal(Group world) {
    Group group = world;
    while (true) {
      try {
        catchUp(group);
        return train(group);
      } catch (RankFailedException e) {
        Group broken = group;
        // A rank that is itself the one lost is refused here, and ends.
        group = broken.restore();
        if (!broken.equals(world)) {
          broken.close();
        }
      }
    }
  }

  /**
   * A call may fail on some ranks only, so even survivors can be a step apart. The furthest leads.
   */
  private void catchUp(Group group) {
    long furthest = group.allReduce((long) step * group.size() + group.rank(), ReduceOp.MAX);
    // A copy, because a failed call leaves its array unspecified.
    float[] shared = weights.clone();
    group.broadcast(ArrayRange.of(shared), (int) (furthest % group.size()));
    weights = shared;
    step = (int) (furthest / group.size());
    if (group.rank() == 0) {
      System.out.println("training from step " + step);
    }
  }

  private boolean train(Group group) {
    while (step < STEPS) {
      if (!group.isReplacement() && deaths.contains(group.rank() + "@" + step)) {
        Runtime.getRuntime().halt(137);
      }
      // After the gradients come the ranks' wishes to move, so that agreeing costs no call.
      float[] sums = Arrays.copyOf(gradients(group), WEIGHTS + group.size());
      sums[WEIGHTS + group.rank()] = group.isDraining() ? 1 : 0;
      group.allReduce(sums, ReduceOp.SUM);
      for (int i = 0; i < WEIGHTS; i++) {
        weights[i] -= RATE / BATCH * sums[i];
      }
      step++;
      // One at a time, or nobody might be left with the weights.
      int mover =
          IntStream.range(0, group.size())
              .filter(rank -> sums[WEIGHTS + rank] > 0)
              .findFirst()
              .orElse(-1);
      if (mover == group.rank() && group.size() > 1) {
        return false;
      }
    }
    // Keeps a rank from leaving while another, whose last call failed, goes back to heal.
    group.barrier("trained");
    return true;
  }

  /**
   * The step and the rank alone choose the images, so a step that is repeated gives the same bits.
   */
  private float[] gradients(Group group) {
    float[] gradients = new float[WEIGHTS];
    for (int share = group.rank(); share < BATCH; share += group.size()) {
      int row = (step * BATCH + share) % images.count();
      float[] inputs = images.inputs(row);
      double[] odds = Arrays.stream(scores(inputs)).map(StrictMath::exp).toArray();
      double total = Arrays.stream(odds).sum();
      for (int label = 0; label < CLASSES; label++) {
        float error = (float) (odds[label] / total) - (label == images.label(row) ? 1 : 0);
        TrainFashionMnist.addScaled(gradients, label * INPUTS, error, inputs);
      }
    }
    return gradients;
  }

  private double[] scores(float[] inputs) {
    double[] scores = new double[CLASSES];
    for (int label = 0; label < CLASSES; label++) {
      for (int i = 0; i < INPUTS; i++) {
        scores[label] += weights[label * INPUTS + i] * inputs[i];
      }
    }
    return scores;
  }

  private void report(TrainFashionMnist.Images test) {
    int right = 0;
    for (int row = 0; row < test.count(); row++) {
      double[] scores = scores(test.inputs(row));
      right += scores[test.label(row)] == Arrays.stream(scores).max().orElseThrow() ? 1 : 0;
    }
    System.out.printf(
        Locale.ROOT,
        "accuracy %.4f, weights %08x%n",
        (double) right / test.count(),
        Arrays.hashCode(weights));
  }
}
