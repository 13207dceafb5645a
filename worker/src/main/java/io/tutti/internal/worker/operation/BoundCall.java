package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Storage;
import io.tutti.internal.worker.meter.DataPath;
import io.tutti.internal.worker.meter.Meters;
import io.tutti.internal.worker.schedule.Schedule;
import io.tutti.internal.worker.schedule.Schedule.Space;
import io.tutti.internal.worker.tensor.Allocation;
import org.jspecify.annotations.Nullable;

/** A call, with all about it that stays the same from run to run. */
public final class BoundCall {
  public final Call call;
  public final Kind kind;

  /** The size of its larger tensor. */
  public final long bytes;

  /** Whether {@link InlineRunner} may try it. */
  public final boolean inlinable;

  public final Meters.Totals totals;

  /** Null unless it is a collective. */
  final @Nullable CompiledSchedule schedule;

  /** Null unless it works on a Java array. */
  final @Nullable ArrayWindow window;

  /** The addresses of its tensors, or 0. Valid only while the buffers are open or held. */
  final long in;

  final long out;

  private final @Nullable Allocation inBuffer;
  private final @Nullable Allocation outBuffer;
  private final Meters meters;
  private @Nullable Peer peer;

  /** Takes a call whose buffers are the rank's own. */
  public BoundCall(
      Call call, @Nullable CompiledSchedule schedule, @Nullable ArrayWindow window, Meters meters) {
    this.call = call;
    this.schedule = schedule;
    this.window = window;
    this.meters = meters;
    kind = call.kind();
    bytes = call.bytes();
    totals = meters.of(kind);
    in = address(call.in());
    out = address(call.out());
    inBuffer = buffer(call.in());
    outBuffer = buffer(call.out());
    // The inline runner fills and empties a window once, so the whole array must fit.
    boolean small =
        schedule != null
            ? schedule.small && (window == null || window.windowBytes() == bytes)
            : kind == Kind.RECV || (kind == Kind.SEND && bytes <= Schedule.BUFFERED_SEND_BYTES);
    inlinable = small && isOnHost();
  }

  private static long address(@Nullable Span span) {
    return span == null ? 0 : Allocation.of(span).block().address() + span.offset();
  }

  private static @Nullable Allocation buffer(@Nullable Span span) {
    return span == null ? null : Allocation.of(span);
  }

  private static @Nullable Memory memory(@Nullable Allocation buffer) {
    return buffer == null ? null : buffer.block().memory();
  }

  public boolean isCollective() {
    return schedule != null;
  }

  public boolean isOnHost() {
    return memory(inBuffer) == null && memory(outBuffer) == null;
  }

  /** Returns whether its buffers are open, and no unfinished call uses them. Needs the lock. */
  public boolean isFree() {
    return (inBuffer == null || inBuffer.isFree()) && (outBuffer == null || outBuffer.isFree());
  }

  /** Throws if a tensor's memory has failed. */
  public void checkMemory() {
    check(memory(inBuffer));
    check(memory(outBuffer));
  }

  private static void check(@Nullable Memory memory) {
    if (memory != null) {
      memory.check();
    }
  }

  /** Returns the rank that a send or a receive names. Needs the lock. */
  Peer peer(Members members) {
    if (peer == null) {
      peer = members.peer(call.peer());
    }
    return peer;
  }

  Allocation buffer(Space space) {
    return requireNonNull(space == Space.IN ? inBuffer : outBuffer);
  }

  Block block(Space space) {
    return buffer(space).block();
  }

  /** Returns where the input or the output starts in its block, in the current round. */
  long offset(Space space) {
    return window != null
        ? -window.start()
        : requireNonNull(space == Space.IN ? call.in() : call.out()).offset();
  }

  /** Readies its tensors for a round of its schedule, or for the end. */
  void enterRound(int round) {
    if (window != null) {
      window.enter(round);
      if (round == requireNonNull(schedule).rounds.length) {
        meters.count(DataPath.WINDOW);
      }
    }
  }

  /** Notes that a peer is to read one of its tensors itself, rather than a copy. */
  void noteOffered(Peer reader) {
    if (window != null && reader.link().medium() != Medium.TCP) {
      window.noteReadInPlace();
    }
  }

  /** Scratch lies on the output's device, or else on the input's. */
  Storage scratchStorage() {
    boolean byInput = outBuffer == null || (memory(outBuffer) == null && inBuffer != null);
    return buffer(byInput ? Space.IN : Space.OUT).storage();
  }
}
