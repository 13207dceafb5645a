package io.tutti.internal.client.join;

import com.google.common.primitives.Ints;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Keeps a process that was started as one of several from going on as a job of one. */
final class Solitude {

  // Launchers name their variables alike. A rank alone proves nothing: LORA_RANK is no place.
  private static final Pattern RANK = Pattern.compile("(.+_)RANK(ID)?");
  private static final List<String> SIZES = List.of("SIZE", "WORLD_SIZE", "NPROCS", "NRANKS");

  private Solitude() {}

  /** Refuses a size of 1, from this launcher or from none, that other variables contradict. */
  static void check(Environment environment, Optional<KnownLauncher> launcher) {
    if (launcher.isPresent() && startedThisProcess(launcher.get(), environment)) {
      return;
    }
    List<String> company =
        Stream.concat(knownSigns(environment), otherSigns(environment)).distinct().toList();
    if (company.isEmpty()) {
      return;
    }
    String problem =
        launcher
            .map(it -> List.of(it.rankVariable(), it.sizeVariable(environment)))
            .map(
                own ->
                    show(own, environment) + " would make it a job of one: unset or correct them")
            .orElse(
                "Tutti does not know that launcher: set RANK and WORLD_SIZE from its variables");
    throw new IllegalArgumentException(
        "this process was started as one of several (%s), but %s. To run it alone on purpose, use"
                .formatted(show(company, environment), problem)
            + " `tutti run -n 1`, or JoinOptions' rank and size");
  }

  /** Tells whether any other launcher's variables must come from further out. */
  private static boolean startedThisProcess(KnownLauncher launcher, Environment environment) {
    return switch (launcher) {
      case TORCHRUN -> launcher.isRunning(environment) || environment.has("TUTTI_LAUNCH");
      // Other launchers run inside a step of one task, such as an interactive shell.
      case SLURM -> false;
      default -> launcher.ownSizeVariable(environment).isPresent();
    };
  }

  private static Stream<String> knownSigns(Environment environment) {
    List<String> signs = new ArrayList<>();
    for (KnownLauncher launcher : KnownLauncher.values()) {
      Optional<String> size = launcher.ownSizeVariable(environment).or(launcher::localSizeVariable);
      boolean larger = size.filter(name -> number(name, environment) > 1).isPresent();
      if (launcher.isRunning(environment)
          && (larger || number(launcher.rankVariable(), environment) > 0)) {
        signs.add(launcher.rankVariable());
        size.filter(environment::has).ifPresent(signs::add);
      }
    }
    return signs.stream();
  }

  private static Stream<String> otherSigns(Environment environment) {
    List<String> signs = new ArrayList<>();
    for (String name : environment.variables().keySet().stream().sorted().toList()) {
      Matcher parts = RANK.matcher(name);
      int rank = parts.matches() ? number(name, environment) : -1;
      if (rank >= 0) {
        SIZES.stream()
            .map(ending -> parts.group(1) + ending)
            .filter(size -> number(size, environment) > Math.max(1, rank))
            .forEach(size -> signs.addAll(List.of(name, size)));
      }
    }
    return signs.stream();
  }

  /** Returns -1 for anything but a number, since these variables may not be meant for Tutti. */
  private static int number(String name, Environment environment) {
    return environment.text(name).map(Ints::tryParse).orElse(-1);
  }

  private static String show(List<String> names, Environment environment) {
    return String.join(
        ", ", names.stream().map(name -> name + "=" + environment.text(name).orElse("")).toList());
  }
}
