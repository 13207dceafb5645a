/** The services as child processes, for tests on Java 17. Depends on the SDK. */
@NullMarked
package io.tutti.internal.testing;

import org.jspecify.annotations.NullMarked;
