package io.tutti.internal.spi;

/**
 * A call of the program's that begins with a collective of the SDK's own, on lengths or counts.
 * That collective's tag names it, so ranks that disagree are told of the calls that they made. The
 * order is part of the protocol between workers: only append.
 */
public enum Guise {
  BROADCAST("broadcast", "an object", true),
  GATHER("gather", "objects", true),
  ALL_GATHER("allGather", "objects", false),
  SCATTER("scatter", "objects", true),
  ALL_TO_ALL("allToAll", "objects", false),
  REDUCE("reduce", "objects", true),
  ALL_REDUCE("allReduce", "objects", false),
  NESTED("Nested", "a container of tensors", false),
  UNEVEN_GATHER("Uneven.gather", "unknown counts", true),
  UNEVEN_ALL_GATHER("Uneven.allGather", "unknown counts", false),
  UNEVEN_ALL_TO_ALL("Uneven.allToAll", "unknown counts", false),
  LIST_GATHER("TensorLists.gather", "lists", false),
  LIST_SCATTER("TensorLists.scatter", "lists", false),
  LIST_ALL_GATHER("TensorLists.allGather", "lists", false),
  LIST_REDUCE_SCATTER("TensorLists.reduceScatter", "lists", false),
  LIST_ALL_TO_ALL("TensorLists.allToAll", "lists", false);

  private static final int ROOT_SHIFT = 5;

  private final String method;
  private final String subject;
  private final boolean rooted;

  Guise(String method, String subject, boolean rooted) {
    this.method = method;
    this.subject = subject;
    this.rooted = rooted;
  }

  public String method() {
    return method;
  }

  /** Returns the tag of its collective, whose tensors must have the shape {@link Shapes#OBJECT}. */
  public int tag(int root) {
    return (ordinal() + 1) | (rooted ? root << ROOT_SHIFT : 0);
  }

  /** Returns whether a collective stands for such a call. */
  public static boolean covers(Call call) {
    Span span = call.out();
    return call.kind().collective()
        && call.tag() != 0
        && span != null
        && span.shape() == Shapes.OBJECT;
  }

  /** Shows the call with this tag, such as {@code broadcast(an object, root 0)}. */
  public static String describe(int tag) {
    int index = (tag & ((1 << ROOT_SHIFT) - 1)) - 1;
    if (index < 0 || index >= values().length) {
      return "another collective";
    }
    Guise guise = values()[index];
    return guise.method
        + "("
        + guise.subject
        + (guise.rooted ? ", root " + (tag >>> ROOT_SHIFT) : "")
        + ")";
  }
}
