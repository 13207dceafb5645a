/**
 * Tutti on other people's hosts and in their projects. The tests that need a full build's packages
 * are named {@code *IT}, and run in {@code mvn verify}.
 */
package io.tutti.it.adoption;
