package io.tutti;

import static java.util.Collections.nCopies;

import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.client.session.Packing;
import io.tutti.internal.client.session.Spans;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Builds a collective on lists with a tensor for each rank. A list is packed end to end in scratch
 * memory, and travels in one uneven collective.
 *
 * <p>Only the root of a gather or scatter knows all the counts, so those are all-to-alls whose
 * other blocks are empty.
 */
final class ListCollective {
  private final CallBatch batch;
  private final Kind kind;
  private final int rank;
  private final int size;

  ListCollective(CallBatch batch, Kind kind) {
    this.batch = batch;
    this.kind = kind;
    rank = batch.rank();
    size = batch.groupSize();
  }

  void gather(Span in, @Nullable List<Span> out, int root) {
    agreeOnRoot(in, root);
    List<Span> received = rank == root ? ofRoot(out, "outputs") : nCopies(size, empty(in));
    List<Span> sent = onlyAt(root, in);
    agree(sent, received);
    Span packed = scratch(in, total(received));
    addAllToAll(in, sent, packed, received);
    unpack(packed, received);
  }

  void scatter(@Nullable List<Span> in, Span out, int root) {
    agreeOnRoot(out, root);
    List<Span> sent = rank == root ? ofRoot(in, "inputs") : nCopies(size, empty(out));
    List<Span> received = onlyAt(root, out);
    agree(sent, received);
    Span packed = scratch(out, total(sent));
    pack(sent, packed);
    addAllToAll(packed, sent, out, received);
  }

  void allGather(Span in, List<Span> out) {
    checkLength(out, "outputs");
    checkApart(List.of(in), 0, out, rank);
    compare(nCopies(size, in), out);
    Span packed = scratch(in, total(out));
    batch.add(new Call(kind, in, packed, null, 0, 0, null, blocks(out)));
    unpack(packed, out);
  }

  void reduceScatter(List<Span> in, Span out, ReduceOp op) {
    checkLength(in, "inputs");
    checkApart(in, rank, List.of(out), 0);
    // The inputs must agree in shape, even if their result goes to a flat tensor.
    int shape = out.shape() == Shapes.FLAT ? in.get(rank).shape() : out.shape();
    compare(in, nCopies(size, out.withShape(shape)));
    Span packed = scratch(out, total(in));
    pack(in, packed);
    batch.add(new Call(kind, packed, out, op, 0, 0, blocks(in), null));
  }

  void allToAll(List<Span> in, List<Span> out) {
    checkLength(in, "inputs");
    checkLength(out, "outputs");
    agree(in, out);
    // One piece of scratch, since a group keeps only one between calls.
    Span both = scratch(in.get(rank), total(in) + total(out));
    Span packedIn = Spans.slice(both, 0, total(in));
    Span packedOut = Spans.slice(both, total(in), total(out));
    pack(in, packedIn);
    addAllToAll(packedIn, in, packedOut, out);
    unpack(packedOut, out);
  }

  /** An empty call of the real kind shows the root to the workers' usual comparison. */
  private void agreeOnRoot(Span own, int root) {
    Span none = empty(own);
    batch.add(new Call(kind, none, none, null, root, 0));
  }

  private void agree(List<Span> sent, List<Span> received) {
    checkApart(sent, rank, received, rank);
    compare(sent, received);
  }

  /** Refuses what this rank can see alone, and has the ranks compare the rest. */
  private void compare(List<Span> sent, List<Span> received) {
    Span from = sent.get(rank);
    Span to = received.get(rank);
    for (List<Span> list : List.of(sent, received)) {
      for (Span tensor : list) {
        if (tensor.type() != from.type()) {
          throw bad("the tensors' types differ: " + from.type() + " and " + tensor.type());
        }
      }
    }
    if (from.count() != to.count() || !Shapes.agree(from.shape(), to.shape())) {
      throw bad(
          "rank %s's own input has %s, but the output for it has %s"
              .formatted(rank, describe(from), describe(to)));
    }
    ListAgreement.addTo(batch, kind, sent, received);
  }

  /** Refuses any overlap with an output, unless this rank's own input is its own output. */
  private void checkApart(List<Span> in, int ownIn, List<Span> out, int ownOut) {
    Spans.checkDisjoint(kind.method(), out);
    for (int i = 0; i < in.size(); i++) {
      for (int o = 0; o < out.size(); o++) {
        boolean inPlace = i == ownIn && o == ownOut && in.get(i).offset() == out.get(o).offset();
        if (!inPlace && CallChecks.overlap(in.get(i), out.get(o))) {
          throw bad("an input and an output overlap, and are not this rank's own tensor");
        }
      }
    }
  }

  private List<Span> ofRoot(@Nullable List<Span> list, String role) {
    if (list == null) {
      throw bad("the root's list of " + role + " is null");
    }
    checkLength(list, role);
    return list;
  }

  private void checkLength(List<Span> list, String role) {
    if (list.size() != size) {
      throw bad("there are %s %s for %s ranks".formatted(list.size(), role, size));
    }
  }

  private List<Span> onlyAt(int peer, Span tensor) {
    List<Span> list = new ArrayList<>(nCopies(size, empty(tensor)));
    list.set(peer, tensor);
    return list;
  }

  private void addAllToAll(Span in, List<Span> sent, Span out, List<Span> received) {
    batch.add(new Call(Kind.ALL_TO_ALL, in, out, null, 0, 0, blocks(sent), blocks(received)));
  }

  private void pack(List<Span> tensors, Span packed) {
    Packing.pack(batch, withElements(tensors), packed);
  }

  private void unpack(Span packed, List<Span> tensors) {
    Packing.unpack(batch, packed, withElements(tensors));
  }

  private Span scratch(Span own, long count) {
    return count == 0 ? empty(own) : batch.scratch(own.buffer().device(), own.type(), count);
  }

  private IllegalArgumentException bad(String problem) {
    return new IllegalArgumentException(kind.method() + ": " + problem);
  }

  /** It is no part of the model, which may be read-only. */
  private static Span empty(Span model) {
    return new Span(CallerMemory.ofArray(new byte[0]), model.type(), 0, 0);
  }

  private static List<Span> withElements(List<Span> tensors) {
    return tensors.stream().filter(tensor -> tensor.count() > 0).toList();
  }

  private static Blocks blocks(List<Span> tensors) {
    return new Blocks(tensors.stream().mapToLong(Span::count).toArray());
  }

  private static long total(List<Span> tensors) {
    return tensors.stream().mapToLong(Span::count).sum();
  }

  private static String describe(Span tensor) {
    return tensor.count() + " elements" + Shapes.describe(tensor.shape(), tensor.count());
  }
}
