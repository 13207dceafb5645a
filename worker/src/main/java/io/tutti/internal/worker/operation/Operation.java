package io.tutti.internal.worker.operation;

import io.tutti.Receipt;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One call in progress. Implementations are reused from call to call. */
public interface Operation {
  /**
   * Does a bounded amount, and returns whether the call is complete.
   *
   * @throws io.tutti.internal.rpc.FailureException with the cause that fails the group
   */
  boolean advance();

  /** Returns whether nothing can happen until an event wakes its task. */
  default boolean awaitsEvent() {
    return false;
  }

  /** Returns the result of the call that it has completed. */
  default @Nullable Receipt receipt() {
    return null;
  }

  /** Lets go of all memory and offers, because the call has failed. */
  void cancel();

  /** Returns the ranks that it waits for directly. */
  List<Integer> awaited();

  /** Returns the ranks that are to blame for its wait. */
  default List<Integer> late() {
    return awaited();
  }
}
