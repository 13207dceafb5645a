package io.tutti;

/**
 * How the ranks' values are combined.
 *
 * <p>A reduction is always the left fold in rank order, {@code ((x0 op x1) op x2) ...}, so its bits
 * never depend on transport, placement, device, algorithm or size. Sums and products of integers
 * wrap.
 */
public enum ReduceOp {
  /** On BOOL, "or". */
  SUM,
  /** On BOOL, "and". */
  PRODUCT,
  /** As {@link Math#min}: a NaN on any rank gives NaN. On BOOL, "and". */
  MIN,
  /** As {@link Math#max}: a NaN on any rank gives NaN. On BOOL, "or". */
  MAX,
  /**
   * The sum divided by the group's size. Of integers, the true mean truncated toward zero, however
   * large their sum. Refused on BOOL.
   */
  AVG,
  /** Bitwise "and". Refused on floats. */
  BAND,
  /** Bitwise "or". Refused on floats. */
  BOR,
  /** Bitwise "exclusive or"; on BOOL, parity. Refused on floats. */
  BXOR
}
