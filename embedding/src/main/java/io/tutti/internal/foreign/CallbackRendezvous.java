package io.tutti.internal.foreign;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.tutti.TuttiException;
import io.tutti.internal.client.join.RendezvousPoint;
import io.tutti.internal.rpc.HostPort;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Optional;

/**
 * A rendezvous that the program keeps for one job, and only while it joins.
 *
 * @param function the address of {@code int f(char *note, int room)}. It stores a note that is not
 *     empty, and otherwise gives the stored one, if any. It returns 0 unless it has failed.
 */
record CallbackRendezvous(long function) implements RendezvousPoint {
  private static final int MAX_NOTE_BYTES = 1024;

  @SuppressWarnings("restricted")
  private static final MethodHandle CALL =
      Linker.nativeLinker().downcallHandle(FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT));

  @Override
  public Optional<String> read(String job) {
    return Optional.of(exchange("")).filter(note -> !note.isEmpty());
  }

  @Override
  public void write(String job, String note) {
    var _ = exchange(note);
  }

  /** By then the function is gone, and a stale note does no harm. */
  @Override
  public void remove(String job, String note) {}

  @Override
  public Optional<HostPort> landmark() {
    return Optional.empty();
  }

  @Override
  public String toString() {
    return "the program's store, which stands for a rendezvous";
  }

  private String exchange(String note) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment text = arena.allocate(MAX_NOTE_BYTES);
      text.setString(0, note);
      if (call(text) != 0) {
        throw new TuttiException("cannot meet in " + this);
      }
      return text.getString(0);
    }
  }

  private int call(MemorySegment text) {
    try {
      return (int) CALL.invokeExact(MemorySegment.ofAddress(function), text, MAX_NOTE_BYTES);
    } catch (Throwable thrown) {
      throw new LinkageError("the program's function cannot be called", thrown);
    }
  }
}
