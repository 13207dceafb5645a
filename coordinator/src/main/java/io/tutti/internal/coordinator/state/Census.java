package io.tutti.internal.coordinator.state;

import io.tutti.internal.proto.ClusterStatus;
import java.util.List;

/**
 * What the coordinator holds at one moment, for its metrics.
 *
 * @param jobStates the state of each job that is forming or running
 */
public record Census(
    List<ClusterStatus.Worker> workers,
    int lostWorkers,
    List<String> jobStates,
    long ranks,
    long groups,
    long storeBytes) {
  public static final Census EMPTY = new Census(List.of(), 0, List.of(), 0, 0, 0);
}
