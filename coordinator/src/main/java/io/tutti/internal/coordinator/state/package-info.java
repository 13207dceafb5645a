/**
 * The rules of workers, jobs, groups, barriers and stores, with no thread and no clock of their
 * own. {@code StateMachine} and its parts apply them, and {@code Sequencer} stores their changes
 * before it lets any answer out.
 *
 * <p>Depends on {@code persistence}, on the protocol's messages and on {@code rpc}.
 */
@NullMarked
package io.tutti.internal.coordinator.state;

import org.jspecify.annotations.NullMarked;
