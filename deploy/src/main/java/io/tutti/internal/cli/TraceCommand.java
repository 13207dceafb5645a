package io.tutti.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tutti.internal.timeline.ChromeTrace;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "trace",
    description = {
      "Merges the traces that ranks wrote under TUTTI_TRACE into one Chrome trace.",
      "Perfetto and chrome://tracing open it. A job may still be running."
    },
    footer = {"  tutti trace traces > timeline.json    # after TUTTI_TRACE=traces tutti run ..."})
final class TraceCommand implements Callable<Integer> {
  @Parameters(paramLabel = "FOLDER", description = "The folder that TUTTI_TRACE named.")
  private Path folder = Path.of("");

  @Override
  public Integer call() throws IOException {
    Writer out = new BufferedWriter(new OutputStreamWriter(System.out, UTF_8));
    ChromeTrace.write(folder, out);
    out.append('\n').flush();
    return 0;
  }
}
