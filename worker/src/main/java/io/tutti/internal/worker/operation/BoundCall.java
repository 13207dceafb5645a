package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.Receipt;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.group.Fingerprint;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.link.transport.Tray;
import io.tutti.internal.worker.memory.Storage;
import io.tutti.internal.worker.meter.Meters;
import io.tutti.internal.worker.schedule.Schedule;
import io.tutti.internal.worker.schedule.Schedule.Space;
import io.tutti.internal.worker.tensor.Operand;
import io.tutti.internal.worker.tensor.RankMemory;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Comparator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A call, with all about it that stays the same from run to run. */
public final class BoundCall {
  private static final BoundCall[][] NO_PARTS = {};

  /** The short path holds the lock throughout. */
  private static final int MOST_SHORT_PARTS = 64;

  public final Call call;
  public final Kind kind;
  public final @Nullable Operand input;
  public final @Nullable Operand output;

  /** The size of its larger tensor. */
  public final long bytes;

  /** Whether {@link InlineRunner} may try it. */
  public final boolean inlinable;

  public final Meters.Totals totals;

  /** What runs side by side for a call that {@link Kind#hasParts}, each part's calls in order. */
  public final BoundCall[][] parts;

  /** Null unless it is a collective. */
  final @Nullable CompiledSchedule schedule;

  // Where its tensors lie, two loads nearer than in their operands.
  final @Nullable MemorySegment inBase;
  final @Nullable MemorySegment outBase;
  final long in;
  final long out;

  /** A small collective, once the short path has laid it out. Guarded by the executor's lock. */
  InlineStep @Nullable [] steps;

  /** The words of its fingerprint, or 0 if it involves no other rank. */
  private final long signature;

  private final long extent;
  private final int tag;

  private @Nullable Peer peer;

  /** Throws unless its buffers are the rank's to use. */
  public BoundCall(Call call, ScheduleCache schedules, RankMemory memory, Meters meters) {
    this.call = call;
    kind = call.kind();
    schedule = kind.collective() ? schedules.of(call) : null;
    Fingerprint words =
        schedule != null
            ? schedule.fingerprint
            : kind == Kind.SEND || kind == Kind.RECV
                ? Fingerprint.ofMessage(call)
                : Fingerprint.UNKNOWN;
    signature = words.signature();
    extent = words.extent();
    tag = call.tag();
    bytes = call.bytes();
    totals = meters.of(kind);
    boolean parted = kind.hasParts();
    input = parted || call.in() == null ? null : memory.locate(call.in());
    output = parted || call.out() == null ? null : memory.locate(call.out());
    inBase = input == null ? null : input.block.base();
    outBase = output == null ? null : output.block.base();
    in = input == null ? 0 : input.address();
    out = output == null ? 0 : output.address();
    parts = parted ? bindParts(call, schedules, memory, meters) : NO_PARTS;
    boolean small =
        schedule != null
            ? schedule.small
            : kind == Kind.RECV || (kind == Kind.SEND && bytes <= mostSentAtOnce());
    inlinable =
        parted
            ? parts.length <= MOST_SHORT_PARTS
                && Stream.of(parts).allMatch(part -> isMessage(part) && part[0].inlinable)
            : small && isDirect(input) && isDirect(output);
  }

  /** What the peer cannot read in place is copied to the link anyway, and need not be asked for. */
  private long mostSentAtOnce() {
    return requireNonNull(input).block.isShared() ? Schedule.BUFFERED_SEND_BYTES : Tray.BYTES;
  }

  /** Lone messages keep their order among sends and among receives, which is all that shows. */
  private static BoundCall[][] bindParts(
      Call call, ScheduleCache schedules, RankMemory memory, Meters meters) {
    BoundCall[][] parts =
        call.flatParts().stream()
            .map(
                part ->
                    part.stream()
                        .map(step -> new BoundCall(step, schedules, memory, meters))
                        .toArray(BoundCall[]::new))
            .toArray(BoundCall[][]::new);
    if (Stream.of(parts).allMatch(BoundCall::isMessage)) {
      // The short path then waits for no message before it has sent all of its own.
      Arrays.sort(parts, Comparator.comparing(part -> part[0].kind == Kind.RECV));
    }
    return parts;
  }

  private static boolean isMessage(BoundCall[] part) {
    return part.length == 1 && (part[0].kind == Kind.SEND || part[0].kind == Kind.RECV);
  }

  public boolean isCollective() {
    return schedule != null;
  }

  /** Adds it to its rank's last calls, given the number that a collective has. Needs the lock. */
  public void note(Members members, long collective) {
    if (signature != 0) {
      members.noteCall(signature, extent, tag, schedule != null ? collective : 0);
    }
  }

  /** Returns whether a tensor's memory can fail by itself, as a GPU's can. */
  public boolean mayFail() {
    return isOnGpu(input) || isOnGpu(output);
  }

  boolean isOnGpus() {
    return (input == null || isOnGpu(input)) && (output == null || isOnGpu(output));
  }

  private static boolean isOnGpu(@Nullable Operand operand) {
    return operand != null && operand.storage.device().isCuda();
  }

  private static boolean isDirect(@Nullable Operand operand) {
    return operand == null || operand.block.isDirect();
  }

  /** Returns whether its buffers are open, and no unfinished call uses them. Needs the lock. */
  public boolean isFree() {
    return (input == null || input.isFree())
        && (output == null || output.isFree())
        && (parts.length == 0 || arePartsFree());
  }

  private boolean arePartsFree() {
    for (BoundCall[] part : parts) {
      for (BoundCall step : part) {
        if (!step.isFree()) {
          return false;
        }
      }
    }
    return true;
  }

  /** Returns the result of a call with parts, given that of its last part. */
  public @Nullable Receipt receiptAfter(@Nullable Receipt last) {
    if (kind != Kind.SEND_RECV) {
      return null;
    }
    return last != null ? last : new Receipt(Call.NO_RANK, call.tag(), 0);
  }

  /** Throws if a tensor's memory has failed. */
  public void checkMemory() {
    if (input != null) {
      input.checkMemory();
    }
    if (output != null) {
      output.checkMemory();
    }
  }

  /** Returns the rank that a send or a receive names. Needs the lock. */
  Peer peer(Members members) {
    if (peer == null) {
      peer = members.peer(call.peer());
    }
    return peer;
  }

  Operand operand(Space space) {
    return requireNonNull(space == Space.IN ? input : output);
  }

  /** Scratch lies on the output's device, or else on the input's. */
  Storage scratchStorage() {
    boolean byInput = output == null || (isDirect(output) && input != null);
    return operand(byInput ? Space.IN : Space.OUT).storage;
  }
}
