package io.tutti.examples.spark;

import io.tutti.Group;
import io.tutti.JoinOptions;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import java.io.Serializable;
import java.time.Duration;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.api.java.JavaRDD;
import scala.Function1;
import scala.collection.Iterator;
import scala.reflect.ClassTag;

/** Runs every iteration in one barrier stage, whose tasks are the ranks of a Tutti job. */
final class AllReduceTrainer {
  private AllReduceTrainer() {}

  static Fit fit(JavaRDD<double[][]> blocks, double[][] start, Settings settings) {
    String application = blocks.context().applicationId();
    // Spark's Java API has no barrier stages, so this goes through its Scala API.
    Task task = block -> Iterator.single(train(block.next(), start, application, settings));
    ClassTag<Fit> type = ClassTag.apply(Fit.class);
    JavaRDD<Fit> fits = blocks.rdd().barrier().mapPartitions(task, false, type).toJavaRDD();
    // Spark retries a barrier stage only if a shuffle follows it.
    return fits.repartition(1).first();
  }

  private static Fit train(
      double[][] points, double[][] start, String application, Settings settings) {
    BarrierTaskContext context = BarrierTaskContext.get();
    JoinOptions options =
        JoinOptions.builder()
            .coordinator(settings.coordinator())
            .job(application + "-stage-" + context.stageId())
            .rank(context.partitionId())
            .size(context.numPartitions())
            // Spark retries a barrier stage as a whole, and its tasks count from 0 again each time.
            .attempt(context.stageAttemptNumber())
            .timeout(Duration.ofMinutes(2))
            .build();
    failIfAsked(context, settings, 1);
    // Spark can end a task that waits here if another has failed, but not one that waits in init.
    context.barrier();
    try (Group world = Tutti.init(options)) {
      return Fit.iterate(
          start,
          settings.iterations(),
          centroids -> {
            double[] tally = Lloyd.tally(points, centroids);
            world.allReduce(tally, ReduceOp.SUM);
            failIfAsked(context, settings, 0);
            return tally;
          });
    }
  }

  private static void failIfAsked(BarrierTaskContext context, Settings settings, int attempt) {
    if (settings.failOnce()
        && context.stageAttemptNumber() == attempt
        && context.partitionId() == 0) {
      throw new IllegalStateException("failing once, as spark.kmeans.failOnce asks");
    }
  }

  private interface Task extends Function1<Iterator<double[][]>, Iterator<Fit>>, Serializable {}
}
