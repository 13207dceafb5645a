/**
 * Lets a program in another language, in whose process this JVM runs, be a rank. Tutti's Python
 * package is such a program, and changes together with this one. Depends on the SDK's internals.
 */
@NullMarked
package io.tutti.internal.foreign;

import org.jspecify.annotations.NullMarked;
