package io.tutti.internal.worker.link.transport;

/** Where the bytes of a pulled offer go, so that a transport can read them straight there. */
public interface Landing {
  /** Returns where the next byte belongs. */
  long landingAddress();

  /**
   * Returns how many of the arriving bytes fit at {@link #landingAddress}.
   *
   * @throws ProtocolException if more arrive than were asked for
   */
  int room(int arrivingBytes);

  /** Notes that bytes have been written at {@link #landingAddress}. */
  void landed(int arrivedBytes);

  /** Lands bytes that have arrived somewhere else. */
  void accept(long address, int arrivedBytes);

  /** Notes that some of the bytes are lent, and so count only once the sender vouches for them. */
  void noteLoan();
}
