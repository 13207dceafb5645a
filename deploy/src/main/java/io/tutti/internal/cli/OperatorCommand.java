package io.tutti.internal.cli;

import com.google.common.base.Throwables;
import io.grpc.ManagedChannel;
import io.grpc.StatusRuntimeException;
import io.tutti.TuttiException;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.proto.CoordinatorGrpc;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.rpc.Channels;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.settings.CoordinatorOptions;
import io.tutti.internal.settings.Values;
import io.tutti.internal.settings.WorkerOptions;
import java.time.Duration;
import java.util.List;

/** A command that makes one call to a running coordinator. */
abstract class OperatorCommand extends SettingsCommand {
  private static final Duration DEADLINE = Duration.ofSeconds(10);

  OperatorCommand() {
    super(List.of(WorkerOptions.COORDINATOR), LogLevel.WARN);
  }

  /** Makes the call, and returns what to print. */
  abstract String ask(CoordinatorGrpc.CoordinatorBlockingStub coordinator);

  @Override
  final void run(Values values) {
    HostPort address =
        values.get(WorkerOptions.COORDINATOR).orElse(CoordinatorOptions.DEFAULT_LISTEN);
    ManagedChannel channel = Channels.open(address, values.security());
    try {
      System.out.println(ask(CoordinatorGrpc.newBlockingStub(channel).withDeadlineAfter(DEADLINE)));
    } catch (StatusRuntimeException e) {
      throw new TuttiException(
          FailureException.failureOf(e)
              .map(Failure::getMessage)
              .orElse(
                  ("no coordinator answers at %s (%s): start one, or give --coordinator; if it uses"
                          + " TLS, check TUTTI_TLS_CA and TUTTI_TLS_CERT")
                      .formatted(address, Throwables.getRootCause(e).getMessage())),
          e);
    } finally {
      Channels.close(channel);
    }
  }
}
