/**
 * How the state outlives the process: its records, the journal of changes that are not yet stored,
 * and the storage in memory, SQLite or Redis.
 *
 * <p>Knows keys and bytes, and none of the rules. Depends on {@code rpc} only.
 */
@NullMarked
package io.tutti.internal.coordinator.persistence;

import org.jspecify.annotations.NullMarked;
