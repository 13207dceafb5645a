package io.tutti.internal.foreign;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.tutti.internal.client.join.Retirement;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.time.Duration;
import java.util.OptionalLong;

/**
 * Keeps rank 0's process while others use its coordinator, unless the program has failed: its
 * launcher must hear of that at once. Only libc knows which it is.
 */
final class ForeignExit {
  /** For ranks that end together, in a process that exits past libc's handlers. */
  private static final Duration GRACE = Duration.ofSeconds(1);

  private ForeignExit() {}

  /** Returns the address of a handler for {@code on_exit}, if a coordinator is still in use. */
  @SuppressWarnings("restricted")
  static OptionalLong handler() throws ReflectiveOperationException {
    if (Retirement.awaitAll(GRACE)) {
      return OptionalLong.empty();
    }
    FunctionDescriptor signature = FunctionDescriptor.ofVoid(JAVA_INT);
    MethodHandle handler =
        MethodHandles.lookup().findStatic(ForeignExit.class, "stay", signature.toMethodType());
    return OptionalLong.of(
        Linker.nativeLinker().upcallStub(handler, signature, Arena.global()).address());
  }

  static void stay(int exitStatus) {
    if (exitStatus == 0) {
      var _ = Retirement.awaitAll(Retirement.UNLIMITED);
    }
  }
}
