package io.tutti.internal.cli;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import io.tutti.TuttiException;
import io.tutti.internal.rpc.PrivateFiles;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.rpc.WebTls;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "credentials",
    description = {
      "Gives what another program needs to reach a cluster.",
      "Each kind is derived from TUTTI_TOKEN, or else from the user's own secret."
    },
    footer = {"  tutti credentials pem tutti.pem", "  tutti credentials reader reader.key"})
final class CredentialsCommand implements Runnable {
  enum Kind {
    PEM,
    READER,
    AUTHORITY
  }

  @Parameters(
      index = "0",
      paramLabel = "KIND",
      description =
          "pem: a key and certificates for a gRPC client. reader: the key to the status page and"
              + " the jobs' metrics. authority: the certificate by which a reader knows the cluster.")
  private Kind kind = Kind.PEM;

  @Parameters(
      index = "1",
      arity = "0..1",
      paramLabel = "FILE",
      description = "Made or replaced, with mode 0600. Without it, prints to a terminal or a pipe.")
  private @Nullable Path file;

  @Override
  public void run() {
    Security security = Security.fromEnvironment(System.getenv());
    security.checkShared();
    String text =
        switch (kind) {
          case PEM -> security.issuePem();
          case READER -> security.readerKey() + "\n";
          case AUTHORITY -> new WebTls(security).authorityPem();
        };
    if (file == null) {
      print(text);
    } else {
      write(file, text);
    }
  }

  private static void print(String text) {
    if (Files.isRegularFile(Path.of("/dev/stdout"))) {
      throw new IllegalArgumentException(
          "another user may already have opened a file that the shell made: leave out the >, as in"
              + " `tutti credentials pem tutti.pem`");
    }
    System.out.print(text);
    if (System.out.checkError()) {
      throw new TuttiException("cannot write to standard output");
    }
  }

  /** Always makes a new file, since whoever has an old one open could go on reading it. */
  private static void write(Path file, String text) {
    if (Files.exists(file, NOFOLLOW_LINKS) && !Files.isRegularFile(file, NOFOLLOW_LINKS)) {
      throw new IllegalArgumentException(file + " is a folder, a link or a device: name a file");
    }
    try {
      Path fresh =
          Files.createTempFile(
              file.toAbsolutePath().getParent(), ".tutti", null, PrivateFiles.FILE_MODE);
      try {
        Files.move(Files.writeString(fresh, text), file, ATOMIC_MOVE);
      } finally {
        Files.deleteIfExists(fresh);
      }
    } catch (IOException e) {
      throw new TuttiException("cannot write " + file + ": " + e, e);
    }
  }
}
