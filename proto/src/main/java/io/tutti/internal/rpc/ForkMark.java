package io.tutti.internal.rpc;

/**
 * Marks the sockets by whose end peers see this process die. A forked copy of it, such as a Python
 * data loader, would keep them open, so it finds them by the mark and closes them.
 */
public final class ForkMark {
  /** As {@code TCP_KEEPCNT}, which decides nothing: each connection has a pulse or a time limit. */
  public static final int KEEP_COUNT = 113;

  private ForkMark() {}
}
