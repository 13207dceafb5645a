package io.tutti.examples.spark;

import java.io.Serializable;
import org.apache.spark.SparkConf;

/**
 * What a run was asked for, with {@code --conf}.
 *
 * @param tasks how many partitions, and so ranks; Spark must have a free core for each
 * @param failOnce whether rank 0 throws once while it trains and once before it joins
 * @param output the folder for the centroids; empty for none
 */
record Settings(
    String coordinator,
    int tasks,
    int points,
    int dimensions,
    int clusters,
    int iterations,
    boolean failOnce,
    String output)
    implements Serializable {

  static Settings from(SparkConf conf) {
    int clusters = count(conf, "clusters", 32, 1);
    return new Settings(
        conf.get("spark.kmeans.coordinator", "127.0.0.1:29400"),
        count(conf, "tasks", 2, 1),
        count(conf, "points", 20_000, clusters),
        count(conf, "dimensions", 64, 1),
        clusters,
        count(conf, "iterations", 100, 1),
        conf.getBoolean("spark.kmeans.failOnce", false),
        conf.get("spark.kmeans.output", ""));
  }

  private static int count(SparkConf conf, String name, int otherwise, int least) {
    String key = "spark.kmeans." + name;
    int value = conf.getInt(key, otherwise);
    if (value < least) {
      throw new IllegalArgumentException(
          "%s is %s, but must be at least %s".formatted(key, value, least));
    }
    return value;
  }
}
