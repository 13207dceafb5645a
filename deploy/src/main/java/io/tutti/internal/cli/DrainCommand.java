package io.tutti.internal.cli;

import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.CoordinatorGrpc;
import io.tutti.internal.proto.DrainRequest;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "drain",
    description = {
      "Has a worker take no new ranks, and tell those that it has.",
      "They see Group.isDraining(), and can leave to be replaced elsewhere."
    },
    footer = {"  tutti drain node7-0", "  tutti drain node7-0 --undo"})
final class DrainCommand extends OperatorCommand {
  @Parameters(paramLabel = "WORKER", description = "The worker's name, as tutti status shows it.")
  private String worker = "";

  @Option(names = "--undo", description = "Lets it take ranks again.")
  private boolean undo;

  @Override
  String ask(CoordinatorGrpc.CoordinatorBlockingStub coordinator) {
    ClusterStatus.Worker now =
        coordinator.drain(DrainRequest.newBuilder().setWorker(worker).setUndo(undo).build());
    return "worker %s is %s".formatted(TextTable.printable(worker), now.getState());
  }
}
