/**
 * The services' settings, each a flag and a variable, listed once for commands and embedding alike.
 * Depends on the worker and the coordinator.
 */
@NullMarked
package io.tutti.internal.settings;

import org.jspecify.annotations.NullMarked;
