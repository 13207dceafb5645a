package io.tutti.it.gpu;

import io.tutti.Group;
import io.tutti.JoinOptions;
import io.tutti.Tutti;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * Runs a program's ranks as processes with embedded workers. Unlike a launcher, it lets one die.
 */
public final class Processes {
  private static final String RANK = "rank";
  private static final String FOLDER = "rendezvous";
  private static final int KILLED = 128 + 9;

  private Processes() {}

  /**
   * Starts the main class again for each rank, and in those processes runs the body.
   *
   * @param victim the rank that is to end by SIGKILL, or -1
   */
  public static void run(Class<?> main, String[] args, int size, int victim, Consumer<Group> body)
      throws IOException, InterruptedException {
    Integer own = Integer.getInteger(RANK);
    if (own != null) {
      var options = JoinOptions.builder().job("gpu").rank(own).size(size);
      try (Group world = Tutti.init(options.rendezvous(System.getProperty(FOLDER)).build())) {
        body.accept(world);
      }
      return;
    }
    Path folder = Files.createTempDirectory("tutti-ranks-");
    List<Process> ranks = new ArrayList<>();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> ranks.forEach(Process::destroy)));
    for (int rank = 0; rank < size; rank++) {
      List<String> command = new ArrayList<>();
      command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
      command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
      command.addAll(List.of("-D" + RANK + "=" + rank, "-D" + FOLDER + "=" + folder.toUri()));
      command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
      command.addAll(List.of(args));
      ranks.add(new ProcessBuilder(command).inheritIO().start());
    }
    for (int rank = 0; rank < size; rank++) {
      int status = ranks.get(rank).waitFor();
      if (status != (rank == victim ? KILLED : 0)) {
        throw new AssertionError("rank " + rank + " exited with " + status);
      }
    }
  }
}
