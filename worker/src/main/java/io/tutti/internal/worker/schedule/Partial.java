package io.tutti.internal.worker.schedule;

/**
 * How a fold that is not finished travels, so that going on from it gives the same bits.
 *
 * @param elementBytes the width of its elements, or 0 if the fold cannot be interrupted
 * @param needsFinish whether it must at last be narrowed or divided, to become the result
 */
public record Partial(int elementBytes, boolean needsFinish) {
  public static final Partial NONE = new Partial(0, false);
}
