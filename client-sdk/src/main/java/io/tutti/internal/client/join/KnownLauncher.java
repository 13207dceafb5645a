package io.tutti.internal.client.join;

import com.google.common.primitives.Ints;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The programs that start a job's processes, and the variables by which each tells a process its
 * place. They come in order of precedence: one that runs inside another inherits its variables.
 */
enum KnownLauncher {
  /** Also {@code tutti run}, and whoever sets the variables by hand. */
  TORCHRUN("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID"),
  OPEN_MPI(
      "OMPI_COMM_WORLD_RANK",
      "OMPI_COMM_WORLD_SIZE",
      "OMPI_COMM_WORLD_LOCAL_SIZE",
      "PMIX_NAMESPACE"),
  PMI("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"),
  MVAPICH("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE", "MPIRUN_ID"),
  /** MPICH's launcher, when its ranks reach it by a port. */
  PMI_BY_PORT("PMI_ID", null, "MPI_LOCALNRANKS"),
  JSRUN("JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_SIZE", "PMIX_NAMESPACE"),
  FLUX("FLUX_TASK_RANK", "FLUX_JOB_SIZE", null, "FLUX_JOB_ID"),
  PALS("PALS_RANKID", null, "PALS_LOCAL_SIZE", "PALS_APID"),
  ALPS("ALPS_APP_PE", null, null, "ALPS_APP_ID"),
  PMIX("PMIX_RANK", null, null, "PMIX_NAMESPACE"),
  SLURM("SLURM_PROCID", "SLURM_NTASKS", null, "SLURM_JOB_ID", "SLURM_STEP_ID"),
  KUBERNETES("JOB_COMPLETION_INDEX", null, null);

  /** Stands in for the size of a launcher that tells none. */
  static final String WORLD_SIZE = "WORLD_SIZE";

  private static final String SLURM_STEP_SIZE = "SLURM_STEP_NUM_TASKS";

  private final String rankVariable;
  private final @Nullable String sizeVariable;
  private final @Nullable String localSizeVariable;

  @SuppressWarnings("ImmutableEnumChecker") // List.of is immutable.
  private final List<String> runVariables;

  KnownLauncher(String rank, @Nullable String size, @Nullable String localSize, String... run) {
    this.rankVariable = rank;
    this.sizeVariable = size;
    this.localSizeVariable = localSize;
    this.runVariables = List.of(run);
  }

  /** Returns the first launcher that has set its rank, or else the first that has set its size. */
  static Optional<KnownLauncher> detect(Environment environment) {
    return first(it -> it.gaveRank(environment))
        .or(() -> first(it -> it.ownSizeVariable(environment).isPresent()));
  }

  boolean gaveRank(Environment environment) {
    return environment.has(rankVariable)
        && !isImitatedBySrun(environment)
        && !isOutsideAStep(environment);
  }

  String rankVariable() {
    return rankVariable;
  }

  /** Returns the variable in which it has told the size, if it has. */
  Optional<String> ownSizeVariable(Environment environment) {
    if (isOutsideAStep(environment)) {
      return Optional.empty();
    }
    // A step may have fewer tasks than the allocation that it runs in.
    return this == SLURM && environment.has(SLURM_STEP_SIZE)
        ? Optional.of(SLURM_STEP_SIZE)
        : Optional.ofNullable(sizeVariable).filter(environment::has);
  }

  /** Returns the variable that holds the size, or else the one that should. */
  String sizeVariable(Environment environment) {
    return ownSizeVariable(environment)
        .orElse(sizeVariable == null || environment.has(WORLD_SIZE) ? WORLD_SIZE : sizeVariable);
  }

  Optional<String> localSizeVariable() {
    return Optional.ofNullable(localSizeVariable);
  }

  /** Returns how many ranks run on this host, if the launcher tells. */
  Optional<Integer> localSize(Environment environment) {
    return localSizeVariable().flatMap(name -> environment.integer(name, 0, Integer.MAX_VALUE));
  }

  /** Returns where a rank stands among this host's. It is only a hint, so a wrong one is none. */
  Optional<Integer> localRank(Environment environment, int rank) {
    String variable =
        switch (this) {
          case TORCHRUN, KUBERNETES -> "LOCAL_RANK";
          case OPEN_MPI, PMIX -> "OMPI_COMM_WORLD_LOCAL_RANK";
          case PMI, PMI_BY_PORT ->
              environment.has("MPI_LOCALRANKID") ? "MPI_LOCALRANKID" : "SLURM_LOCALID";
          case MVAPICH -> "MV2_COMM_WORLD_LOCAL_RANK";
          case JSRUN -> "JSM_NAMESPACE_LOCAL_RANK";
          case FLUX -> "FLUX_TASK_LOCAL_ID";
          case PALS, ALPS -> "PALS_LOCAL_RANKID";
          case SLURM -> "SLURM_LOCALID";
        };
    // A program may give its own ranks, as for several in one process.
    boolean gaveThatRank = environment.text(rankVariable).equals(Optional.of("" + rank));
    return environment.text(variable).map(Ints::tryParse).filter(it -> it >= 0 && gaveThatRank);
  }

  /** Returns the variables that together tell one of its launches from the others. */
  List<String> runVariables() {
    return runVariables;
  }

  /** Tells whether the launcher itself gave the rank. People set torchrun's variables by hand. */
  boolean isRunning(Environment environment) {
    return gaveRank(environment) && (this != TORCHRUN || environment.has("TORCHELASTIC_RUN_ID"));
  }

  Optional<Integer> attempt(Environment environment) {
    return switch (this) {
      // Each agent counts only its own node's failures, so the counts of several agents differ.
      case TORCHRUN ->
          hasSeveralAgents(environment)
              ? Optional.empty()
              : environment.integer("TORCHELASTIC_RESTART_COUNT", 0, Integer.MAX_VALUE);
      case SLURM -> environment.integer("SLURM_RESTART_COUNT", 0, Integer.MAX_VALUE);
      default -> Optional.empty();
    };
  }

  /** Returns a name that all ranks of this launch share, if the launcher has one. */
  Optional<String> job(Environment environment) {
    return switch (this) {
      case TORCHRUN -> environment.text("TORCHELASTIC_RUN_ID").filter(id -> !id.equals("none"));
      case PMI, SLURM ->
          environment
              .text("SLURM_JOB_ID")
              .map(id -> "slurm-" + id + "." + environment.text("SLURM_STEP_ID").orElse("0"));
      default -> runVariables.stream().findFirst().flatMap(environment::text);
    };
  }

  private static boolean hasSeveralAgents(Environment environment) {
    return environment.text("GROUP_WORLD_SIZE").filter(agents -> !agents.equals("1")).isPresent()
        || TORCHRUN
            .localSize(environment)
            .filter(
                local ->
                    environment
                        .text(WORLD_SIZE)
                        .filter(size -> !size.equals(local.toString()))
                        .isPresent())
            .isPresent();
  }

  /**
   * The shells of sbatch and salloc have the variables of a task, although srun has started none.
   */
  private boolean isOutsideAStep(Environment environment) {
    // Slurm numbers its special steps down from 2^32, which some releases print as negative.
    return this == SLURM
        && environment.has("SLURM_JOB_ID")
        && environment.text(rankVariable).orElse("0").equals("0")
        && environment.text("SLURM_STEP_ID").filter(id -> id.matches("\\d{1,9}")).isEmpty();
  }

  /** srun's plug-ins set these launchers' variables too, and its own tell more. */
  private boolean isImitatedBySrun(Environment environment) {
    return environment.has(SLURM.rankVariable)
        && switch (this) {
          case PMIX -> environment.text("PMIX_NAMESPACE").orElse("").startsWith("slurm.");
          // Slurm gives its job and step, and PALS itself a UUID.
          case PALS -> environment.text("PALS_APID").orElse("").matches("\\d+\\.\\d+");
          case ALPS -> environment.has("SLURM_STEP_ID");
          default -> false;
        };
  }

  private static Optional<KnownLauncher> first(Predicate<KnownLauncher> condition) {
    return Arrays.stream(values()).filter(condition).findFirst();
  }
}
