package io.tutti.internal.foreign;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.util.Objects.requireNonNull;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.ReduceOp;
import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.client.session.GroupSession;
import io.tutti.internal.client.session.Packing;
import io.tutti.internal.client.session.Spans;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.memory.Raw;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One of the program's calls, which it writes as words of 8 bytes. Enums are ordinals.
 *
 * <pre>
 * | group | ticket | timeout in ns | kind | reduction, or -1 | peer | tag | input | output |
 *
 * each side:    | how many tensors | tensors | how many counts, or 0 if the blocks are even | counts |
 * each tensor:  | address | type | how many dimensions | their lengths |
 * </pre>
 *
 * A side's tensors count as one, end to end. Unless they lie so already, they go through scratch.
 */
final class ForeignCall {
  private static final Kind[] KINDS = Kind.values();
  private static final ReduceOp[] REDUCTIONS = ReduceOp.values();
  private static final DType[] TYPES = DType.values();

  final GroupSession group;

  /** What the program will ask for its end by, or 0 if it blocks. */
  final long ticket;

  final long timeoutNanos;

  private final Kind kind;
  private final @Nullable ReduceOp reduction;
  private final int peer;
  private final int tag;
  private final List<Span> inputs;
  private final @Nullable Blocks inBlocks;
  private final List<Span> outputs;
  private final @Nullable Blocks outBlocks;
  private long address;

  ForeignCall(long start, ForeignGroups groups) {
    address = start;
    group = groups.get(next());
    ticket = next();
    timeoutNanos = next();
    kind = KINDS[nextInt()];
    int op = nextInt();
    reduction = op < 0 ? null : REDUCTIONS[op];
    peer = nextInt();
    tag = nextInt();
    inputs = nextTensors();
    inBlocks = nextBlocks();
    outputs = nextTensors();
    outBlocks = nextBlocks();
  }

  /** Returns the elements that a receive must get, or else -1. */
  long expectedCount() {
    return kind == Kind.RECV ? outputs.getFirst().count() : -1;
  }

  /** Returns the one call that it is, or null if it needs scratch. */
  @Nullable Call alone() {
    Span in = inPlace(inputs, outputs);
    Span out = inPlace(outputs, inputs);
    boolean whole = (in != null || inputs.isEmpty()) && (out != null || outputs.isEmpty());
    return whole && !isCoalesced() ? on(in, out) : null;
  }

  void addTo(CallBatch batch) {
    Spans.checkDisjoint(kind.method(), outputs);
    if (isCoalesced()) {
      Packing.reduce(batch, outputs, outputs, requireNonNull(reduction), Packing.EVERY_RANK);
      return;
    }
    Span in = inPlace(inputs, outputs);
    Span out = inPlace(outputs, inputs);
    long packedIn = in == null ? total(inputs) : 0;
    long packedOut = out == null ? total(outputs) : 0;
    DType type = (inputs.isEmpty() ? outputs : inputs).getFirst().type();
    // One piece of scratch, since a group keeps only one between calls.
    Span scratch = batch.scratch(Device.cpu(), type, packedIn + packedOut);
    if (in == null && !inputs.isEmpty()) {
      in = Spans.slice(scratch, 0, packedIn);
      Packing.pack(batch, inputs, in);
    }
    if (out != null || outputs.isEmpty()) {
      batch.add(on(in, out));
    } else {
      Span packed = Spans.slice(scratch, packedIn, packedOut);
      batch.add(on(in, packed));
      Packing.unpack(batch, packed, outputs);
    }
  }

  private boolean isCoalesced() {
    return kind == Kind.ALL_REDUCE && outputs.size() > 1;
  }

  private Call on(@Nullable Span in, @Nullable Span out) {
    return new Call(kind, in, out, reduction, peer, tag, inBlocks, outBlocks);
  }

  /** Returns the range that the tensors fill, or null unless the call can use it as it is. */
  private @Nullable Span inPlace(List<Span> tensors, List<Span> otherSide) {
    if (tensors.size() < 2) {
      return tensors.isEmpty() ? null : tensors.getFirst();
    }
    Span first = tensors.getFirst();
    long end = first.offset();
    for (Span tensor : tensors) {
      if (tensor.type() != first.type() || tensor.offset() != end) {
        return null;
      }
      end += tensor.bytes();
    }
    Span whole = Spans.slice(first, 0, (end - first.offset()) / first.type().bytes());
    for (Span other : otherSide) {
      if (CallChecks.overlap(whole, other) && !(otherSide.size() == 1 && isOwn(other, tensors))) {
        return null;
      }
    }
    return whole;
  }

  private boolean isOwn(Span tensor, List<Span> ofEachRank) {
    return ofEachRank.size() == group.size() && tensor.equals(ofEachRank.get(group.rank()));
  }

  private static long total(List<Span> tensors) {
    return tensors.stream().mapToLong(Span::count).sum();
  }

  private List<Span> nextTensors() {
    int many = nextInt();
    List<Span> tensors = new ArrayList<>(many);
    while (tensors.size() < many) {
      long data = next();
      DType type = TYPES[nextInt()];
      long[] shape = nextList();
      long count = 1;
      for (long length : shape) {
        count *= length;
      }
      tensors.add(group.owner().wrap(Device.cpu(), data, type, count, Shapes.digest(shape)));
    }
    return tensors;
  }

  private @Nullable Blocks nextBlocks() {
    long[] counts = nextList();
    return counts.length == 0 ? null : new Blocks(counts);
  }

  private long[] nextList() {
    long[] words = new long[nextInt()];
    for (int index = 0; index < words.length; index++) {
      words[index] = next();
    }
    return words;
  }

  private int nextInt() {
    return Math.toIntExact(next());
  }

  private long next() {
    long word = Raw.ALL.get(JAVA_LONG_UNALIGNED, address);
    address += Long.BYTES;
    return word;
  }
}
