package io.tutti.internal.client.join;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import com.google.common.primitives.Ints;
import io.tutti.internal.proto.LaunchMark;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * What tells the launch that started this process from others. It holds only what cannot differ
 * within one launch, so a parent process or a session is no part of it: ranks may come from several
 * shells, and through wrappers.
 */
final class LaunchIdentity {
  private static final String PORT = "MASTER_PORT";

  /** Each torchrun agent makes a folder of its own, in which it names a file for every rank. */
  private static final Pattern AGENT_FILE = Pattern.compile("(.+)/attempt_\\d+/\\d+/error\\.json");

  /** By source: the values that every rank of the launch has. */
  private final Map<String, String> shared = new LinkedHashMap<>();

  /** What only some of its ranks know. */
  private final List<LaunchMark> partial = new ArrayList<>();

  LaunchIdentity(
      Environment environment,
      Optional<KnownLauncher> launcher,
      int rank,
      int size,
      boolean oneHost) {
    for (KnownLauncher each : KnownLauncher.values()) {
      if (!each.isRunning(environment)) {
        continue;
      }
      if (launcher.equals(Optional.of(each)) || hasSize(each, size, environment)) {
        read(each, environment, oneHost);
      } else if (hasRankAlone(each, rank, environment)) {
        for (String name : each.runVariables()) {
          environment.text(name).ifPresent(id -> partial.add(mark(name, List.of(id))));
        }
      }
    }
    environment.text(PORT).map(Ints::tryParse).ifPresent(port -> shared.put(PORT, port.toString()));
  }

  List<LaunchMark> marks() {
    return Stream.concat(
            shared.entrySet().stream().map(it -> mark(it.getKey(), List.of(it.getValue()))),
            partial.stream())
        .toList();
  }

  /** Returns a name for the launch's job, unless nothing would tell it from another's. */
  Optional<String> name() {
    if (shared.isEmpty()) {
      return Optional.empty();
    } else if (isKnownByPortAlone()) {
      return Optional.of("port-" + shared.get(PORT));
    }
    return Optional.of(
        "launch-" + Hashing.farmHashFingerprint64().hashString(shared.toString(), UTF_8));
  }

  /** Tells whether a launch with another master may well have the same {@link #name}. */
  boolean isKnownByPortAlone() {
    return shared.size() == 1 && shared.containsKey(PORT);
  }

  static LaunchMark mark(String source, Iterable<String> values) {
    return LaunchMark.newBuilder().setSource(source).addAllValues(values).build();
  }

  /** A launcher further out started the whole job if its size is the job's, as behind a wrapper. */
  private static boolean hasSize(KnownLauncher launcher, int size, Environment environment) {
    return launcher
        .ownSizeVariable(environment)
        .flatMap(environment::text)
        .equals(Optional.of(Integer.toString(size)));
  }

  /** One that tells no size shows it by its rank, though that may hold of only some by chance. */
  private static boolean hasRankAlone(KnownLauncher launcher, int rank, Environment environment) {
    return launcher.ownSizeVariable(environment).isEmpty()
        && environment.text(launcher.rankVariable()).equals(Optional.of(Integer.toString(rank)));
  }

  private void read(KnownLauncher launcher, Environment environment, boolean oneHost) {
    for (String name : launcher.runVariables()) {
      // "none" is what torchrun calls every run that it has no id for.
      environment.text(name).filter(id -> !id.equals("none")).ifPresent(id -> shared.put(name, id));
    }
    switch (launcher) {
      case TORCHRUN -> readAgent(environment, oneHost);
      case PMI, PMI_BY_PORT -> hydra(oneHost).ifPresent(id -> shared.put("mpiexec", id));
      default -> {}
    }
  }

  private void readAgent(Environment environment, boolean oneHost) {
    Matcher file = AGENT_FILE.matcher(environment.text("TORCHELASTIC_ERROR_FILE").orElse(""));
    if (!file.matches()) {
      return;
    }
    String source = "torchrun agent on node " + environment.text("GROUP_RANK").orElse("0");
    if (oneHost) {
      shared.put(source, file.group(1));
    } else {
      partial.add(mark(source, List.of(file.group(1))));
    }
  }

  /** MPICH's launcher sets no id, but its proxy is among a rank's ancestors, and knows one. */
  private static Optional<String> hydra(boolean oneHost) {
    return Stream.iterate(
            ProcessHandle.current().parent(), Optional::isPresent, it -> it.get().parent())
        .map(Optional::get)
        .filter(process -> process.info().command().orElse("").endsWith("/hydra_pmi_proxy"))
        .findFirst()
        .flatMap(
            proxy ->
                Stream.of(proxy.info().arguments().orElse(new String[0]))
                    .dropWhile(word -> !word.equals("--control-port"))
                    .skip(1)
                    .findFirst()
                    .or(() -> oneHost ? Optional.of("process " + proxy.pid()) : Optional.empty()));
  }
}
