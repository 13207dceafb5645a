/**
 * How a rank finds its job: the environment, launchers, rendezvous and embedded services. Depends
 * on {@code session}, {@code control} and the remote back end.
 */
@NullMarked
package io.tutti.internal.client.join;

import org.jspecify.annotations.NullMarked;
