package io.tutti.internal.cli;

import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.CoordinatorGrpc;
import io.tutti.internal.proto.GetStatusRequest;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "status",
    description = {
      "Shows a cluster's workers and jobs, what has failed, and who is waiting for whom.",
      "Asks the coordinator on 127.0.0.1:29400, unless told another."
    },
    footer = {"  tutti status", "  tutti status --coordinator head:29400 --json"})
final class StatusCommand extends OperatorCommand {
  @Option(names = "--json", description = "Prints JSON in place of tables.")
  private boolean json;

  @Override
  String ask(CoordinatorGrpc.CoordinatorBlockingStub coordinator) {
    ClusterStatus status = coordinator.getStatus(GetStatusRequest.getDefaultInstance());
    return json ? StatusJson.of(status) : StatusTables.of(status);
  }
}
