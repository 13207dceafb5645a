/**
 * The level and format of the log, and logging as JSON. A logging framework would add to every
 * start-up, for one format on one stream.
 *
 * <p>Depends on SLF4J, Gson and the settings.
 */
@NullMarked
package io.tutti.internal.logging;

import org.jspecify.annotations.NullMarked;
