/**
 * What a rank knows of a group's members, and the messages that pass between them. Guarded by the
 * executor's lock. Depends on {@code executor}, {@code meter} and what lies below them.
 */
@NullMarked
package io.tutti.internal.worker.group;

import org.jspecify.annotations.NullMarked;
