/**
 * Runs a worker or a coordinator inside an application, for the SDK. Depends on the settings, never
 * on the command line.
 */
@NullMarked
package io.tutti.internal.embedding;

import org.jspecify.annotations.NullMarked;
