package io.tutti.internal.coordinator.state;

import io.tutti.internal.coordinator.persistence.Journal;
import java.time.InstantSource;
import java.util.function.LongSupplier;

/**
 * What every part of the state machine works with.
 *
 * @param ids gives random ids, never 0
 * @param calendar dates events. Deadlines go by the timers.
 */
record MachineContext(
    Limits limits,
    long livenessMillis,
    LongSupplier ids,
    InstantSource calendar,
    Events events,
    Timers timers,
    Journal journal) {}
