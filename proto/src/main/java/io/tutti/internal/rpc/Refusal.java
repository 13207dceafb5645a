package io.tutti.internal.rpc;

import java.io.IOException;

/** Why a peer cannot be used, however often it is tried. The message completes "the peer ...". */
public final class Refusal extends IOException {
  private static final long serialVersionUID = 1;

  public Refusal(String message) {
    super(message);
  }
}
