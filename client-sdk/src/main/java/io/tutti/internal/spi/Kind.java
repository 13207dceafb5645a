package io.tutti.internal.spi;

/** What a call does. The order is part of the protocol between workers: only append. */
public enum Kind {
  BARRIER("barrier", true),
  BROADCAST("broadcast", true),
  REDUCE("reduce", true),
  ALL_REDUCE("allReduce", true),
  GATHER("gather", true),
  SCATTER("scatter", true),
  ALL_GATHER("allGather", true),
  REDUCE_SCATTER("reduceScatter", true),
  ALL_TO_ALL("allToAll", true),
  SEND("send", false),
  RECV("recv", false),
  /** Within a rank: {@code out = in}, on any devices. */
  COPY("copy", false),
  /** Within a rank and device: {@code out = out op in}, for any reduction but AVG. */
  COMBINE("combine", false),
  /**
   * Within a rank and device: {@code out = in / divisor}, by AVG's arithmetic. The types are equal,
   * or both floats, or an integer type and INT64, in either direction.
   */
  CONVERT("convert", false),
  SCAN("scan", true),
  EXCLUSIVE_SCAN("exclusiveScan", true),
  /** Gives the receipt that a receive would get now, or none. */
  PROBE("probe", false),
  /** Runs its parts side by side, and gives no receipt. */
  ALL("all", false),
  /** Runs a send and a receive as the parts of {@link #ALL}, and gives the receipt. */
  SEND_RECV("sendRecv", false);

  private final String method;
  private final boolean collective;

  Kind(String method, boolean collective) {
    this.method = method;
    this.collective = collective;
  }

  /** Returns the name that users know it by. */
  public String method() {
    return method;
  }

  /** Returns whether every member of the group must make the call. */
  public boolean collective() {
    return collective;
  }

  /** Returns whether it only stands for other calls. */
  public boolean hasParts() {
    return this == ALL || this == SEND_RECV;
  }
}
