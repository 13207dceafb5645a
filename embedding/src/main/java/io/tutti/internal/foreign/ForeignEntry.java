package io.tutti.internal.foreign;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tutti.internal.proto.Failure;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.spi.Failures;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.List;
import java.util.stream.Stream;

/**
 * The one C function by which the program calls: {@code int64_t f(int64_t verb, int64_t first,
 * int64_t second)}. Any thread may call it.
 *
 * <p>After {@link #FAILED}, the thread's reply is the failure's kind, message and ranks.
 */
public final class ForeignEntry {
  private static final long FAILED = -1;

  private enum Verb {
    /** Takes the address of a {@link ForeignCall} and its head start, and returns as AWAIT. */
    START,
    /** Takes a ticket and nanoseconds, and returns as {@link ForeignCalls#await}. */
    AWAIT,
    /** Takes the ticket of a call that has ended. */
    RELEASE,
    /** Takes the address of {@link Fields} for {@link ForeignCommands}, and leaves a reply. */
    COMMAND,
    /** Takes room for the thread's reply, and returns its size. It is copied only if it fits. */
    REPLY
  }

  private static final Verb[] VERBS = Verb.values();
  private static final ForeignGroups GROUPS = new ForeignGroups();
  private static final ForeignCalls CALLS = new ForeignCalls(GROUPS);
  private static final ForeignCommands COMMANDS = new ForeignCommands(GROUPS, CALLS);
  private static final ThreadLocal<byte[]> REPLIES = ThreadLocal.withInitial(() -> new byte[0]);

  private ForeignEntry() {}

  /** Returns the function's address. The program calls this by JNI. */
  @SuppressWarnings("restricted")
  public static long open() {
    FunctionDescriptor signature =
        FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
    MethodType type = signature.toMethodType();
    try {
      MethodHandle enter = MethodHandles.lookup().findStatic(ForeignEntry.class, "enter", type);
      return Linker.nativeLinker().upcallStub(enter, signature, Arena.global()).address();
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("the entry is missing", e);
    }
  }

  /** Whatever this threw would end the process. */
  static long enter(long verb, long first, long second) {
    try {
      return switch (VERBS[(int) verb]) {
        case START -> CALLS.start(first, second);
        case AWAIT -> CALLS.await(first, second);
        case RELEASE -> CALLS.release(first);
        case COMMAND -> reply(COMMANDS.run(Fields.at(first)));
        case REPLY -> Fields.copy(REPLIES.get(), first, second);
      };
    } catch (Throwable thrown) {
      Failure failure =
          thrown instanceof FailureException known ? known.failure() : Failures.from(thrown);
      Stream<?> what = Stream.of(failure.getKind().name(), failure.getMessage());
      var _ = reply(Stream.concat(what, failure.getRanksList().stream()).toList());
      return FAILED;
    }
  }

  private static long reply(List<?> fields) {
    REPLIES.set(Fields.encode(fields));
    return 0;
  }
}
