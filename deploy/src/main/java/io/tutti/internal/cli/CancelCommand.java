package io.tutti.internal.cli;

import io.tutti.internal.proto.CancelRequest;
import io.tutti.internal.proto.CoordinatorGrpc;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "cancel",
    description = {
      "Ends a job: every call of its ranks fails, with the reason.",
      "Its programs are not killed, so they can still save their state."
    },
    footer = {"  tutti cancel train --reason 'wrong data set'"})
final class CancelCommand extends OperatorCommand {
  @Parameters(paramLabel = "JOB", description = "The job's name, as tutti status shows it.")
  private String job = "";

  @Option(
      names = "--reason",
      paramLabel = "TEXT",
      description = "What the ranks and the status are told.")
  private String reason = "";

  @Override
  String ask(CoordinatorGrpc.CoordinatorBlockingStub coordinator) {
    int ranks =
        coordinator
            .cancel(CancelRequest.newBuilder().setJob(job).setReason(reason).build())
            .getRanks();
    return "cancelled job %s, with %s"
        .formatted(TextTable.printable(job), ranks == 1 ? "1 rank" : ranks + " ranks");
  }
}
