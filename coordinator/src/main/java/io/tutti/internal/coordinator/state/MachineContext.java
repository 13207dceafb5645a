package io.tutti.internal.coordinator.state;

import io.tutti.internal.coordinator.persistence.Journal;
import java.util.function.LongSupplier;

/**
 * What every part of the state machine works with.
 *
 * @param ids gives random ids, never 0
 */
record MachineContext(
    Limits limits,
    long livenessMillis,
    LongSupplier ids,
    Events events,
    Timers timers,
    Journal journal) {}
