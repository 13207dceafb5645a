import static java.nio.charset.StandardCharsets.UTF_8;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.JoinOptions;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;

/**
 * Times {@code restore} on two worker daemons, which it starts itself, with the coordinator's state
 * on disk. A quarter of the ranks leave, and are replaced one by one. From the project's root:
 *
 * <pre>java -cp "$(./tutti classpath)" benchmarks/Healing.java FOLDER 4 64</pre>
 */
public final class Healing {
  private static final int ROUNDS = 5;
  private static final int TENSOR_BYTES = 4 << 20;

  private final String address;
  private final URI metrics;
  private final ExecutorService threads = Executors.newCachedThreadPool();

  private Healing(String address, URI metrics) {
    this.address = address;
    this.metrics = metrics;
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    Process up =
        new ProcessBuilder(
                "./tutti",
                "up",
                "--workers=2",
                "--listen=127.0.0.1:0",
                "--log-level=warn",
                "--state=file:" + args[0])
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    try {
      String ready =
          up.inputReader()
              .lines()
              .takeWhile(line -> !line.startsWith("cluster ready"))
              .filter(line -> line.startsWith("coordinator ready"))
              .toList()
              .get(0);
      var healing =
          new Healing(
              ready.replaceFirst(".*grpc=(\\S+).*", "$1"),
              URI.create(ready.replaceFirst(".*metrics=(\\S+).*", "http://$1/metrics")));
      try (Cluster cluster = Tutti.connect(healing.address)) {
        for (String size : List.of(args).subList(1, args.length)) {
          healing.run(cluster, Integer.parseInt(size));
        }
      } finally {
        healing.threads.shutdownNow();
      }
    } finally {
      up.destroy();
      up.waitFor();
    }
  }

  private void run(Cluster cluster, int size) throws IOException, InterruptedException {
    String name = "healing-" + size;
    int lost = size / 4;
    try (Job job = cluster.createJob(name, size)) {
      List<Group> ranks = new ArrayList<>(IntStream.range(0, size).mapToObj(job::rank).toList());
      List<Tensor> tensors =
          job.map(world -> world.allocate(DType.UINT8, TENSOR_BYTES).fill(1)).subList(lost, size);
      List<ByteBuffer> views = tensors.stream().map(Tensor::asByteBuffer).toList();
      for (int round = 0; round < ROUNDS; round++) {
        long before = bytesMoved();
        ranks.subList(0, lost).forEach(Group::close);
        List<CompletableFuture<Group>> restored = new ArrayList<>();
        long start = 0;
        for (int rank = size - 1; rank >= 0; rank--) {
          Group survivor = ranks.get(rank);
          JoinOptions options =
              JoinOptions.builder()
                  .coordinator(address)
                  .job(name)
                  .rank(rank)
                  .size(size)
                  .replacement(true)
                  .build();
          while (rank == 0 && ranks.get(size - 1).waitingReplacements() < lost - 1) {
            Thread.sleep(1);
          }
          start = System.nanoTime();
          restored.add(
              0,
              CompletableFuture.supplyAsync(
                  rank < lost ? () -> Tutti.init(options) : survivor::restore, threads));
        }
        ranks = restored.stream().map(CompletableFuture::join).toList();
        double millis = (double) (System.nanoTime() - start) / 1e6;
        long moved = bytesMoved() - before;
        for (int index = 0; index < views.size(); index++) {
          // A tensor that had been copied would no longer show in its old view.
          tensors.get(index).fill(round + 2);
          require(views.get(index).get(TENSOR_BYTES - 1) == round + 2, "a tensor has moved");
        }
        List<CompletableFuture<Long>> sums =
            ranks.stream()
                .map(
                    group ->
                        CompletableFuture.supplyAsync(
                            () -> group.allReduce(1L, ReduceOp.SUM), threads))
                .toList();
        require(sums.stream().allMatch(sum -> sum.join() == size), "a sum is wrong");
        System.out.printf(
            Locale.ROOT,
            "%d ranks, %d replaced: %.0f ms from the last one's init until all are back, %d bytes moved%n",
            size,
            lost,
            millis,
            moved);
      }
      ranks.subList(0, lost).forEach(Group::close);
    }
  }

  /**
   * Returns the tensor bytes of all calls, local copies included, once the workers have reported.
   */
  private long bytesMoved() throws IOException, InterruptedException {
    Thread.sleep(1500);
    try (var page = metrics.toURL().openStream()) {
      return new String(page.readAllBytes(), UTF_8)
          .lines()
          .filter(line -> line.startsWith("tutti_operation_bytes_total"))
          .mapToLong(line -> (long) Double.parseDouble(line.replaceFirst(".* ", "")))
          .sum();
    }
  }

  private static void require(boolean holds, String problem) {
    if (!holds) {
      throw new IllegalStateException(problem);
    }
  }
}
