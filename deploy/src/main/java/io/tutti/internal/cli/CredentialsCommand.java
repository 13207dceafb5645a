package io.tutti.internal.cli;

import io.tutti.TuttiException;
import io.tutti.internal.rpc.PrivateFiles;
import io.tutti.internal.rpc.Security;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "credentials",
    description = {
      "Prints what another program needs to reach a cluster.",
      "Both kinds are derived from TUTTI_TOKEN, or else from the user's own secret. A file that"
          + " takes the output is closed to other users."
    },
    footer = {"  tutti credentials pem > tutti.pem", "  tutti credentials reader > reader.key"})
final class CredentialsCommand implements Callable<Integer> {
  enum Kind {
    PEM,
    READER
  }

  @Parameters(
      paramLabel = "KIND",
      description =
          "pem: a key and certificates for a gRPC client. reader: the key to the status page and"
              + " the jobs' metrics.")
  private Kind kind = Kind.PEM;

  @Override
  public Integer call() throws IOException {
    Security security = Security.fromEnvironment(System.getenv());
    security.checkShared();
    String text = kind == Kind.PEM ? security.issuePem() : security.readerKey() + "\n";
    PrivateFiles.restrict(Path.of("/dev/stdout"));
    System.out.print(text);
    if (System.out.checkError()) {
      throw new TuttiException("cannot write to standard output");
    }
    return 0;
  }
}
