package io.tutti.internal.spi;

/** A back end's future for a submitted call. */
public interface Withdrawable {
  /**
   * Asks that the call succeed now with no receipt, if it is one receive that no message has
   * matched. Otherwise the call goes on. Either way, the future tells.
   */
  void withdraw();
}
