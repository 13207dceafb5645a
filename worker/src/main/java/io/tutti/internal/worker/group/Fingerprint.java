package io.tutti.internal.worker.group;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Guise;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What the members of a group must agree on about a collective. A peer may have sent the words, so
 * any value is tolerated.
 *
 * <pre>
 * bits  0-4 kind + 1    5-8 type + 1    9-12 reduction + 1    13-41 root
 *      42-63 a digest of uneven or packed counts, a {@link Guise}, or 0
 * </pre>
 *
 * @param signature those bits, which are 0 only for a call that is not known
 * @param extent the {@link Extent} of one rank's block, or of all blocks in an all-to-all or if
 *     they are uneven
 */
public record Fingerprint(long signature, long extent) {
  public static final Fingerprint UNKNOWN = new Fingerprint(0, 0);

  private static final int MOST_DESCRIBED_PARTS = 4;
  private static final int TYPE_SHIFT = 5;
  private static final int REDUCTION_SHIFT = 9;
  private static final int ROOT_SHIFT = 13;
  private static final int DIGEST_SHIFT = 42;

  public static Fingerprint of(Call call) {
    Span span = anySpan(call);
    ReduceOp reduction = call.reduction();
    long signature =
        (call.kind().ordinal() + 1L)
            | (span == null ? 0 : span.type().ordinal() + 1L) << TYPE_SHIFT
            | (reduction == null ? 0 : reduction.ordinal() + 1L) << REDUCTION_SHIFT
            | (long) call.peer() << ROOT_SHIFT
            | digest(call) << DIGEST_SHIFT;
    return new Fingerprint(signature, extent(call));
  }

  /** Returns the same words for a send or a receive, with its peer in the root's place. */
  public static Fingerprint ofMessage(Call call) {
    Span span = requireNonNull(anySpan(call));
    long signature =
        (call.kind().ordinal() + 1L)
            | (span.type().ordinal() + 1L) << TYPE_SHIFT
            | (long) (call.peer() - Call.ANY) << ROOT_SHIFT;
    return new Fingerprint(signature, Extent.of(span));
  }

  public boolean agrees(long otherSignature, long otherExtent) {
    return signature == otherSignature && Extent.agree(extent, otherExtent);
  }

  /** In an uneven all-to-all, ranks have no counts in common: each message's length is checked. */
  private static long digest(Call call) {
    Blocks blocks = blocks(call);
    if (Guise.covers(call)) {
      return call.tag();
    } else if (blocks == null) {
      return call.kind() == Kind.ALL_REDUCE && call.tag() != 0 ? call.tag() >>> 10 | 1 : 0;
    }
    return call.kind() == Kind.ALL_TO_ALL ? 1 : (blocks.hashCode() * 0x9e3779b9) >>> 10 | 1;
  }

  private static long extent(Call call) {
    Blocks blocks = blocks(call);
    if (blocks != null) {
      return call.kind() == Kind.ALL_TO_ALL ? 0 : Extent.of(blocks.total(), Shapes.FLAT);
    }
    Span block =
        call.kind() == Kind.GATHER || call.kind() == Kind.ALL_GATHER ? call.in() : call.out();
    return block == null ? 0 : Extent.of(block);
  }

  public static @Nullable Span anySpan(Call call) {
    return call.out() != null ? call.out() : call.in();
  }

  public static @Nullable Blocks blocks(Call call) {
    return call.outBlocks() != null ? call.outBlocks() : call.inBlocks();
  }

  /** Shows any call, such as {@code reduce(FLOAT32 x 1024, SUM, root 0)}. */
  public static String describe(Call call) {
    Span span = anySpan(call);
    return switch (call.kind()) {
      case SEND, RECV -> ofMessage(call).describeMessage(call.tag());
      case PROBE -> "probe(from %s)".formatted(address(call.peer(), call.tag()));
      case ALL, SEND_RECV -> describeParts(call);
      case COPY, COMBINE, CONVERT ->
          "%s(%s x %s)"
              .formatted(
                  call.kind().method(),
                  requireNonNull(span).type(),
                  Extent.describe(Extent.of(span)));
      default -> of(call).toString();
    };
  }

  /** Shows what {@link #ofMessage} has made. */
  String describeMessage(int tag) {
    String tensor =
        Extent.isOfObject(extent)
            ? "an object"
            : field(DType.values(), TYPE_SHIFT, REDUCTION_SHIFT) + " x " + Extent.describe(extent);
    String address = address((int) bits(ROOT_SHIFT, DIGEST_SHIFT) + Call.ANY, tag);
    return field(Kind.values(), 0, TYPE_SHIFT) == Kind.SEND
        ? "send(" + tensor + ", to " + address + ")"
        : "recv(" + tensor + ", from " + address + ")";
  }

  private static String address(int peer, int tag) {
    return (peer == Call.ANY ? "any rank" : "rank " + peer)
        + ", "
        + (tag == Call.ANY ? "any tag" : "tag " + tag);
  }

  private static String describeParts(Call call) {
    List<Call> leaves = Call.leaves(List.of(call));
    int more = leaves.size() - MOST_DESCRIBED_PARTS;
    return leaves.stream()
        .limit(MOST_DESCRIBED_PARTS)
        .map(Fingerprint::describe)
        .collect(
            joining(", ", call.kind().method() + "(", more > 0 ? ", and " + more + " more)" : ")"));
  }

  @Override
  public String toString() {
    Kind kind = field(Kind.values(), 0, TYPE_SHIFT);
    if (kind == null) {
      return "another collective";
    }
    List<String> arguments = new ArrayList<>();
    DType type = field(DType.values(), TYPE_SHIFT, REDUCTION_SHIFT);
    String tensor = type + " x " + Extent.describe(extent);
    long digest = signature >>> DIGEST_SHIFT;
    if (digest != 0 && Extent.isOfObject(extent)) {
      return Guise.describe((int) digest);
    } else if (type != null && digest == 0) {
      arguments.add(tensor);
    } else if (type != null) {
      arguments.add(
          switch (kind) {
            case ALL_REDUCE -> "%s from a list of tensors (digest %x)".formatted(tensor, digest);
            case ALL_TO_ALL -> type + " in uneven blocks";
            default -> "%s in uneven blocks (digest %x)".formatted(tensor, digest);
          });
    }
    ReduceOp reduction = field(ReduceOp.values(), REDUCTION_SHIFT, ROOT_SHIFT);
    if (reduction != null) {
      arguments.add(reduction.name());
    }
    if (List.of(Kind.BROADCAST, Kind.REDUCE, Kind.GATHER, Kind.SCATTER).contains(kind)) {
      arguments.add("root " + bits(ROOT_SHIFT, DIGEST_SHIFT));
    }
    return kind.method() + "(" + String.join(", ", arguments) + ")";
  }

  /** Shows how two ranks' calls differ. */
  String contrast(int rank, Fingerprint other, int otherRank) {
    return "rank %d called %s, but rank %d called %s".formatted(rank, this, otherRank, other);
  }

  private <T> @Nullable T field(T[] values, int from, int to) {
    int index = (int) bits(from, to) - 1;
    return index >= 0 && index < values.length ? values[index] : null;
  }

  private long bits(int from, int to) {
    return signature >>> from & ((1L << (to - from)) - 1);
  }
}
