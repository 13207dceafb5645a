package io.tutti.it.cases;

import io.tutti.Cluster;
import io.tutti.Device;
import io.tutti.Job;
import io.tutti.internal.spi.Kind;
import java.util.Arrays;
import java.util.List;

/** Runs cases as a plain program, and prints the name of each that passes. */
public final class RunCases {
  private RunCases() {}

  /**
   * Takes a coordinator's address or {@code local:N}; {@code cpu} or {@code cuda:N}; and any of
   * {@code arithmetic}, {@code past-two-gib}, {@code send-past-two-gib}, {@code algorithms}, {@code
   * messages}, {@code programs}, {@code nine-ranks} and {@code hosts}.
   */
  public static void main(String[] args) throws Exception {
    try (Cluster cluster = Conformance.cluster(args[0])) {
      for (String suite : List.of(args).subList(2, args.length)) {
        for (Case check : suite(suite)) {
          check.body().run(cluster, Conformance.device(args[1]));
          System.out.println(check.name());
        }
      }
    }
  }

  /** Returns the cases that go by a name. */
  public static List<Case> suite(String name) {
    return switch (name) {
      case "arithmetic" -> ArithmeticCases.all();
      case "past-two-gib" -> List.of(ArithmeticCases.PAST_TWO_GIB);
      case "send-past-two-gib" -> List.of(ArithmeticCases.SEND_PAST_TWO_GIB);
      case "algorithms" ->
          AlgorithmCases.of(
              Arrays.stream(Kind.values()).filter(Kind::collective).toList(),
              AlgorithmCases.SIZES,
              1);
      case "nine-ranks" -> List.of(AlgorithmCases.everyCollective(9));
      case "messages" -> MessageCases.all();
      case "hosts" -> List.of(new Case("split-by-host", RunCases::printHosts));
      case "programs" -> Model.each(8, RandomProgram::of);
      default -> throw new IllegalArgumentException("there is no suite named " + name);
    };
  }

  /** Prints each rank's neighbours, which only the caller can judge. */
  private static void printHosts(Cluster cluster, Device unused) {
    try (Job job = Case.newJob(cluster, 3)) {
      System.out.println(job.map(world -> Arrays.toString(world.splitByHost().worldRanks())));
    }
  }
}
