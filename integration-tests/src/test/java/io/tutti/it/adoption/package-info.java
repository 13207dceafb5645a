/**
 * Tests of what users install and build on: the archive, the SDK's artifacts, and Spark. They need
 * a full build's packages, and so are named {@code *IT} and run in {@code mvn verify}.
 */
@NullMarked
package io.tutti.it.adoption;

import org.jspecify.annotations.NullMarked;
