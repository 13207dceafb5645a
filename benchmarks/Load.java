import static io.tutti.DType.INT32;
import static io.tutti.DType.UINT8;
import static io.tutti.ReduceOp.SUM;

import io.tutti.Cluster;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileStore;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Loads two worker daemons, which it starts itself, and checks every result. From the project's
 * root: {@code java -cp "$(./tutti classpath)" benchmarks/Load.java MODE SIZE...}
 *
 * <ul>
 *   <li>{@code ranks 64 256 1024}: collectives with one rank late, beside another job's barriers.
 *   <li>{@code waiting 0 60000}: another job's allreduce, beside so many waiting receives a rank.
 *   <li>{@code tags 30000}: receives of distinct tags, sent in order and in reverse.
 *   <li>{@code holes 40000}: allocation among so many tensors, with and without holes.
 *   <li>{@code abort 40}: shared memory after an abort and so many allreduces of 32 MiB.
 * </ul>
 */
public final class Load {
  /** Long enough for the waiting ranks to start asking who is late. */
  private static final Duration LATENESS = Duration.ofSeconds(1);

  private static final int SAMPLES = 20_001;

  /** One rank's part in a collective, ready to run. */
  private record Trial(Runnable call, Runnable check) {}

  private final String address;
  private final Cluster cluster;
  private final List<ProcessHandle> daemons;

  private Load(String address, Cluster cluster, List<ProcessHandle> daemons) {
    this.address = address;
    this.cluster = cluster;
    this.daemons = daemons;
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    if (args.length < 2) {
      throw new IllegalArgumentException("give ranks, waiting, tags, holes or abort, and sizes");
    } else if (args[0].equals("bystander")) {
      standBy(args[1]);
      return;
    }
    List<String> command =
        new ArrayList<>(List.of("./tutti", "up", "--listen=127.0.0.1:0", "--log-level=warn"));
    if (args[0].equals("abort")) {
      command.add("--memory-limit=128M");
    }
    Process up = start(command);
    try {
      String ready =
          up.inputReader().lines().filter(l -> l.startsWith("cluster ready")).findFirst().get();
      String address = ready.replaceFirst(".*grpc=(\\S+).*", "$1");
      try (Cluster cluster = Tutti.connect(address)) {
        Load load = new Load(address, cluster, up.children().toList());
        for (String size : Arrays.asList(args).subList(1, args.length)) {
          load.run(args[0], Integer.parseInt(size));
        }
      }
    } finally {
      up.destroy();
      up.waitFor();
    }
  }

  private void run(String mode, int size) throws IOException, InterruptedException {
    try (Job job = cluster.createJob(mode + "-" + size, mode.equals("ranks") ? size : 2)) {
      switch (mode) {
        case "ranks" -> ranks(job);
        case "waiting" -> waiting(job, size);
        case "tags" -> tags(job, size);
        case "holes" -> holes(job.rank(0), size);
        case "abort" -> abort(job, size);
        default -> throw new IllegalArgumentException("there is no mode " + mode);
      }
    }
  }

  private void ranks(Job job) throws IOException, InterruptedException {
    Process bystander =
        start(
            List.of(
                ProcessHandle.current().info().command().orElseThrow(),
                "-cp",
                System.getProperty("java.class.path"),
                System.getProperty("jdk.launcher.sourcefile"),
                "bystander",
                address));
    try {
      print(
          "| Ranks | Call | ms | Daemons' CPU, ms | Daemons' MiB | Other job: median, worst ms |");
      measure(job, bystander, "barrier", world -> new Trial(world::barrier, () -> {}));
      measure(job, bystander, "allreduce 4 KiB", world -> allReduce(world, 1024));
      measure(job, bystander, "allreduce 8 KiB", world -> allReduce(world, 2048));
      measure(job, bystander, "all-to-all", Load::allToAll);
      measure(job, bystander, "reduce-scatter", Load::reduceScatter);
      measure(job, bystander, "split, barrier, close", Load::split);
    } finally {
      bystander.getOutputStream().close();
      bystander.waitFor();
    }
  }

  /** Times a collective from the late rank's arrival until the last rank has left it. */
  private void measure(Job job, Process bystander, String name, Function<Group, Trial> prepare)
      throws IOException {
    List<Trial> trials = job.map(prepare::apply);
    Phaser everyoneElse = new Phaser(job.size());
    AtomicLong arrival = new AtomicLong();
    ask(bystander);
    long cpuBefore = cpuMillis();
    List<Long> ends =
        job.map(
            world -> {
              int phase = everyoneElse.arrive();
              if (world.rank() == world.size() / 2) {
                everyoneElse.awaitAdvance(phase);
                Thread.sleep(LATENESS.toMillis());
                arrival.set(System.nanoTime());
              }
              trials.get(world.rank()).call().run();
              return System.nanoTime();
            });
    print(
        "| %d | %s | %.0f | %d | %d | %s |",
        job.size(),
        name,
        (Collections.max(ends) - arrival.get()) / 1e6,
        cpuMillis() - cpuBefore,
        daemons.stream().mapToLong(Load::residentKib).sum() >> 10,
        ask(bystander));
    trials.forEach(trial -> trial.check().run());
  }

  private static Trial allReduce(Group world, int count) {
    int size = world.size();
    Tensor values = tensor(world, count, at -> world.rank() + at);
    return new Trial(
        () -> world.allReduce(values, SUM),
        () -> expect(values, at -> size * (size - 1) / 2 + size * at));
  }

  private static Trial allToAll(Group world) {
    int size = world.size();
    Tensor in = tensor(world, size, to -> world.rank() * size + to);
    Tensor out = world.allocate(INT32, size);
    return new Trial(
        () -> world.allToAll(in, out), () -> expect(out, from -> from * size + world.rank()));
  }

  private static Trial reduceScatter(Group world) {
    int size = world.size();
    Tensor in = tensor(world, size, to -> world.rank() + to);
    Tensor out = world.allocate(INT32, 1);
    return new Trial(
        () -> world.reduceScatter(in, out, SUM),
        () -> expect(out, at -> size * (size - 1) / 2 + size * world.rank()));
  }

  private static Trial split(Group world) {
    return new Trial(
        () -> {
          // Pairs of ranks share a colour, so that each half spans both daemons.
          try (Group half = world.split(world.rank() / 2 % 2, world.rank())) {
            half.barrier();
            require(half.rank() == world.rank() / 4 * 2 + world.rank() % 2, "a wrong rank");
          }
        },
        () -> {});
  }

  /**
   * Runs the other job, in a process of its own so that the large job's threads do not count. Each
   * line of input is answered with the median and the worst barrier since the last.
   */
  private static void standBy(String address) throws IOException {
    BlockingQueue<Long> nanos = new LinkedBlockingQueue<>();
    try (Cluster cluster = Tutti.connect(address);
        Job job = cluster.createJob("bystander", 2)) {
      job.run(world -> IntStream.range(0, 200).forEach(call -> world.barrier()));
      CompletableFuture<Void> barriers =
          CompletableFuture.runAsync(
              () -> {
                while (true) {
                  long start = System.nanoTime();
                  CompletableFuture<Void> other = job.rank(1).submit(Op.barrier());
                  job.rank(0).barrier();
                  other.join();
                  nanos.add(System.nanoTime() - start);
                  LockSupport.parkNanos(10_000_000);
                }
              });
      while (System.in.read() >= 0) {
        // A barrier that is stuck now must count too.
        for (int seen = nanos.size(); nanos.size() == seen; LockSupport.parkNanos(1_000_000)) {
          barriers.getNow(null);
        }
        List<Long> sorted = new ArrayList<>();
        nanos.drainTo(sorted);
        Collections.sort(sorted);
        print("%.1f, %.0f", sorted.get(sorted.size() / 2) / 1e6, Collections.max(sorted) / 1e6);
      }
    }
  }

  private static String ask(Process bystander) throws IOException {
    bystander.getOutputStream().write('\n');
    bystander.getOutputStream().flush();
    BufferedReader answers = bystander.inputReader();
    String answer = answers.readLine();
    require(answer != null, "the other job has failed");
    return answer;
  }

  private void waiting(Job idle, int count) {
    idle.run(
        world -> {
          receive(world, world.allocate(INT32, count), 1 - world.rank());
          world.barrier();
        });
    try (Job busy = cluster.createJob("busy", 2)) {
      busy.run(Load::medianAllReduceMicros);
      double micros = busy.map(Load::medianAllReduceMicros).get(0);
      print("%d waiting receives a rank: an 8 B allreduce takes %.1f us", count, micros);
    }
  }

  private static double medianAllReduceMicros(Group world) {
    long[] nanos = new long[SAMPLES];
    for (int call = 0; call < SAMPLES; call++) {
      long[] value = {call};
      long start = System.nanoTime();
      world.allReduce(value, SUM);
      nanos[call] = System.nanoTime() - start;
      require(value[0] == 2L * call, "a wrong sum");
    }
    Arrays.sort(nanos);
    return nanos[SAMPLES / 2] / 1e3;
  }

  private void tags(Job job, int count) {
    Tensor in = tensor(job.rank(0), count, tag -> tag + 1);
    for (String order : List.of("cold", "in order", "in reverse")) {
      Tensor out = job.rank(1).allocate(INT32, count);
      long cpuBefore = cpuMillis();
      List<CompletableFuture<?>> receives = receive(job.rank(1), out, 0);
      job.run(Group::barrier);
      for (int sent = 0; sent < count; sent++) {
        int tag = order.equals("in reverse") ? count - 1 - sent : sent;
        job.rank(0).send(in.slice(tag, 1), 1, tag);
      }
      receives.forEach(CompletableFuture::join);
      print("%d tags, %s: %d ms of the daemons' CPU", count, order, cpuMillis() - cpuBefore);
      expect(out, tag -> tag + 1);
    }
  }

  /** Starts a receive into each element, with its index as the tag. */
  private static List<CompletableFuture<?>> receive(Group world, Tensor out, int from) {
    List<CompletableFuture<?>> receives = new ArrayList<>();
    for (int tag = 0; tag < out.count(); tag++) {
      receives.add(world.submit(Op.recv(out.slice(tag, 1), from, tag)));
    }
    return receives;
  }

  private void holes(Group world, int count) {
    for (boolean holes : new boolean[] {false, true}) {
      List<Tensor> small = Stream.generate(() -> world.allocate(UINT8, 64)).limit(count).toList();
      IntStream.range(0, holes ? count / 2 : 0).forEach(at -> small.get(2 * at).close());
      long cpuBefore = cpuMillis();
      List<Tensor> large =
          Stream.generate(() -> world.allocate(UINT8, 128)).limit(count / 2).toList();
      print(
          "%d tensors among %d, %s holes: %d ms of the daemons' CPU",
          large.size(), count, holes ? "with" : "without", cpuMillis() - cpuBefore);
      small.forEach(Tensor::close);
      large.forEach(Tensor::close);
    }
  }

  private static void abort(Job job, int rounds) throws IOException {
    FileStore shared = Files.getFileStore(Path.of("/dev/shm"));
    long free = shared.getUnallocatedSpace();
    for (String when : List.of("before", "after")) {
      job.run(
          world -> {
            if (when.equals("after")) {
              try (Group doomed = world.duplicate()) {
                world.barrier();
                doomed.abort(new IllegalStateException("on purpose"));
              }
            }
            for (int round = 0; round < rounds; round++) {
              try (Tensor values = world.allocate(INT32, 8 << 20).fill(round)) {
                world.allReduce(values, SUM);
                int sum = 2 * round;
                expect(values, at -> sum);
              }
            }
          });
      print("/dev/shm %s an abort: %d MiB more", when, (free - shared.getUnallocatedSpace()) >> 20);
    }
  }

  private static Tensor tensor(Group world, int count, IntUnaryOperator value) {
    return world.allocate(INT32, count).copyFrom(IntStream.range(0, count).map(value).toArray());
  }

  private static void expect(Tensor tensor, IntUnaryOperator value) {
    int[] found = tensor.toIntArray();
    require(
        IntStream.range(0, found.length).allMatch(at -> found[at] == value.applyAsInt(at)),
        "a wrong result");
  }

  private static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new AssertionError(otherwise);
    }
  }

  private long cpuMillis() {
    return daemons.stream().mapToLong(d -> d.info().totalCpuDuration().get().toMillis()).sum();
  }

  private static long residentKib(ProcessHandle process) {
    try (Stream<String> lines = Files.lines(Path.of("/proc/" + process.pid() + "/status"))) {
      String resident = lines.filter(line -> line.startsWith("VmRSS")).findFirst().get();
      return Long.parseLong(resident.replaceAll("\\D", ""));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Process start(List<String> command) throws IOException {
    return new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
  }

  @SuppressWarnings("AnnotateFormatMethod") // The SDK's class path has no such annotation.
  private static void print(String format, Object... values) {
    System.out.println(String.format(Locale.ROOT, format, values));
  }
}
