package io.tutti.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import picocli.CommandLine;
import picocli.CommandLine.Model.OptionSpec;

/** Keeps {@code docs/commands.md}, and the flags that messages name, true. */
final class CommandsPageTest {
  private static final Path ROOT = Path.of("..");
  private static final String VARIABLE = "\\bTUTTI(_[A-Z0-9]+)+\\b";

  private final Map<String, CommandLine> commands = Main.commandLine().getSubcommands();
  private final String page = Files.readString(ROOT.resolve("docs/commands.md"));

  CommandsPageTest() throws IOException {}

  @Test
  void eachCommandsSectionListsItsFlags() {
    Map<String, Set<String>> listed = new TreeMap<>();
    for (String section : Splitter.on("\n## ").split(page)) {
      if (section.startsWith("`")) {
        String firstColumn = String.join(" ", find("(?m)^\\|[^|]*", section));
        listed.put(
            section.substring(1, section.indexOf('`', 1)), find("--[a-z][a-z-]*", firstColumn));
      }
    }

    Map<String, Set<String>> real = new TreeMap<>();
    commands.forEach((name, command) -> real.put(name, flags(command)));
    assertThat(listed).isEqualTo(real);
  }

  @Test
  void everyVariableIsListedAndNoOther() throws IOException {
    Set<String> real = find(VARIABLE, sources());
    commands.values().forEach(command -> real.addAll(find(VARIABLE, command.getUsageMessage())));

    assertThat(find(VARIABLE, page)).containsExactlyInAnyOrderElementsOf(real);
  }

  @Test
  void everyLimitThatAMessageNamesIsAFlag() throws IOException {
    List<String> real = commands.values().stream().flatMap(each -> flags(each).stream()).toList();

    assertThat(find("--(max-[a-z-]+|[a-z-]+-(limit|timeout))", sources())).isSubsetOf(real);
  }

  @Test
  void everyCommandsHelpHasExamples() {
    commands.forEach(
        (name, command) ->
            assertThat(command.getUsageMessage()).containsPattern("Examples:\n.*tutti " + name));
  }

  private static Set<String> flags(CommandLine command) {
    Set<String> flags = new TreeSet<>();
    command.getCommandSpec().options().stream().map(OptionSpec::longestName).forEach(flags::add);
    flags.removeAll(List.of("--help", "--version"));
    return flags;
  }

  private static String sources() throws IOException {
    List<Path> files = new ArrayList<>();
    for (String script :
        List.of("tutti", "check", "scripts/build.sh", "scripts/jdk.sh", "scripts/launch.sh")) {
      files.add(ROOT.resolve(script));
    }
    for (String module : List.of("proto", "client-sdk", "coordinator", "worker", "deploy")) {
      try (Stream<Path> tree = Files.walk(ROOT.resolve(module).resolve("src/main/java"))) {
        tree.filter(Files::isRegularFile).forEach(files::add);
      }
    }
    StringBuilder text = new StringBuilder();
    for (Path file : files) {
      text.append(Files.readString(file));
    }
    return text.toString();
  }

  private static Set<String> find(String regex, String text) {
    Set<String> found = new TreeSet<>();
    Pattern.compile(regex).matcher(text).results().map(MatchResult::group).forEach(found::add);
    return found;
  }
}
