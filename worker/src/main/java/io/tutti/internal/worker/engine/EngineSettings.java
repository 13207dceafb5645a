package io.tutti.internal.worker.engine;

/**
 * An engine's limits.
 *
 * @param deviceMemoryLimitBytes for each GPU
 * @param maxOperationsInFlight for each rank
 */
public record EngineSettings(
    long memoryLimitBytes,
    long jobMemoryLimitBytes,
    long deviceMemoryLimitBytes,
    int maxRanks,
    int maxOperationsInFlight) {}
