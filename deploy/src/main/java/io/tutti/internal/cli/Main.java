package io.tutti.internal.cli;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Throwables;
import io.tutti.DType;
import io.tutti.internal.bench.Cell;
import io.tutti.internal.bench.Format;
import io.tutti.internal.bench.TimedOperation;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.settings.Setting;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.TypeConversionException;
import picocli.CommandLine.UnmatchedArgumentException;

/** Chooses a command, and turns its failure into one line and an exit code. */
@Command(
    name = "tutti",
    description = "Collective communication for the JVM.",
    synopsisSubcommandLabel = "COMMAND",
    mixinStandardHelpOptions = true,
    versionProvider = Main.Version.class,
    scope = ScopeType.INHERIT,
    sortOptions = false,
    abbreviateSynopsis = true,
    usageHelpWidth = 100,
    footerHeading = "%nExamples:%n",
    footer = {
      "  tutti bench                  time every operation on this machine",
      "  tutti run -n 4 Train.java    run four ranks of a program",
      "  tutti run --help             see a command's flags",
      "",
      "Exit codes: 0 done, 1 failed, 2 wrong usage."
    },
    subcommands = {
      RunCommand.class,
      BenchCommand.class,
      UpCommand.class,
      CoordinatorCommand.class,
      WorkerCommand.class,
      WorkersCommand.class,
      StatusCommand.class,
      CancelCommand.class,
      DrainCommand.class,
      TraceCommand.class,
      CredentialsCommand.class,
      ClasspathCommand.class,
      CompletionCommand.class
    })
public final class Main {
  private Main() {}

  public static void main(String[] arguments) {
    Signals.interruptOnStop();
    int code = commandLine().execute(arguments);
    if (code == ExitCode.OK && System.out.checkError()) {
      System.err.println("tutti: cannot write the output");
      code = ExitCode.SOFTWARE;
    }
    System.exit(code);
  }

  static CommandLine commandLine() {
    CommandLine line =
        new CommandLine(new Main())
            .setExpandAtFiles(false)
            .registerConverter(HostPort.class, converter(HostPort::parse))
            .registerConverter(int.class, converter(Setting::parseCount))
            .registerConverter(Integer.class, converter(Setting::parseCount))
            .setParameterExceptionHandler((e, _) -> wrongUsage(e))
            .setExecutionExceptionHandler((e, command, _) -> failed(e, command));
    // What follows a program's name is the program's.
    requireNonNull(line.getSubcommands().get("run")).setStopAtPositional(true);
    for (CommandLine command : line.getSubcommands().values()) {
      if (command.getCommand() instanceof SettingsCommand withSettings) {
        withSettings.addFlags(command.getCommandSpec());
      }
    }
    registerChoice(line, DType.class);
    registerChoice(line, TimedOperation.class);
    registerChoice(line, Format.class);
    registerChoice(line, CredentialsCommand.Kind.class);
    registerChoice(line, Cell.Mode.class);
    return line;
  }

  private static <E extends Enum<E>> void registerChoice(CommandLine line, Class<E> type) {
    line.registerConverter(type, converter(text -> Setting.parseChoice(type, text)));
  }

  private static <T> ITypeConverter<T> converter(Function<String, T> parser) {
    return text -> {
      try {
        return parser.apply(text);
      } catch (IllegalArgumentException e) {
        throw new TypeConversionException(e.getMessage());
      }
    };
  }

  private static int wrongUsage(ParameterException wrong) {
    String message = wrong.getMessage();
    if (wrong instanceof UnmatchedArgumentException unmatched) {
      // Only the first is named, since a secret may follow a flag that was guessed at.
      String first = unmatched.getUnmatched().getFirst().replaceFirst("=.*", "");
      List<String> similar = unmatched.getSuggestions();
      message =
          first.equals("--token")
              ? "the token is never a flag, which others could see: set TUTTI_TOKEN"
              : "unknown argument '%s'%s"
                  .formatted(
                      first, similar.isEmpty() ? "" : "; did you mean " + similar.getFirst() + "?");
    }
    return wrongUsage(wrong.getCommandLine(), String.valueOf(message));
  }

  private static int wrongUsage(CommandLine command, String message) {
    report(command, message + " (see " + command.getCommandSpec().qualifiedName() + " --help)");
    return ExitCode.USAGE;
  }

  /** Reports the failure of the named command, and returns the exit code. */
  static int failed(Exception thrown, String command) {
    return failed(thrown, requireNonNull(commandLine().getSubcommands().get(command)));
  }

  private static int failed(Exception thrown, CommandLine command) {
    Throwable cause =
        thrown instanceof ExecutionException && thrown.getCause() != null
            ? thrown.getCause()
            : thrown;
    if (LogLevel.DEBUG.isApplied()) {
      command.getErr().print(Throwables.getStackTraceAsString(cause));
    }
    if (Signals.stopRequested()) {
      report(command, "interrupted");
      return ExitCode.SOFTWARE;
    }
    // An I/O error's message is often no more than a path.
    String message =
        cause.getMessage() == null || cause instanceof IOException
            ? cause.toString()
            : cause.getMessage();
    if (cause instanceof IllegalArgumentException) {
      return wrongUsage(command, message);
    }
    report(command, message);
    return ExitCode.SOFTWARE;
  }

  private static void report(CommandLine command, String message) {
    String line = message.replaceAll("\\s*\\R\\s*", " ");
    command.getErr().println(command.getCommandSpec().qualifiedName() + ": " + line);
  }

  static final class Version implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"tutti " + Protocol.release()};
    }
  }
}
