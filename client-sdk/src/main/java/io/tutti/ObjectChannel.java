package io.tutti;

import static io.tutti.Arguments.given;

import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.client.session.ObjectMessages;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A group's operations on objects of one type, from {@link Group#objects}. It holds no resource.
 *
 * <pre>{@code
 * List<String> hosts = world.objects(Codec.strings()).allGather(myHost);
 * }</pre>
 *
 * <p>An encoded object may have up to {@code TUTTI_MAX_OBJECT_SIZE} bytes, 256 MiB by default. If
 * one is larger, or its encoder throws, then every rank in that call gets a {@link TuttiException}
 * and the group stays usable. A decoder's failure reaches its own rank only, once the bytes have
 * moved. Any other failure, such as a receiver's full heap, fails the group.
 *
 * <p>Each collective here is two of the group's: one for the lengths, and one for the bytes.
 */
public final class ObjectChannel<T> {
  /**
   * An object that was received.
   *
   * @param value what was sent
   * @param source the sender's rank
   * @param tag the message's tag
   */
  public record Message<T>(T value, int source, int tag) {}

  private final Group group;
  private final Codec<T> codec;

  ObjectChannel(Group group, Codec<T> codec) {
    this.group = group;
    this.codec = codec;
  }

  /** Sends an object, under the rules of {@link Group#send}. Only {@link #recv} can receive it. */
  public void send(T value, int to, int tag) {
    given(value, "the object");
    group.perform(exchange -> send(exchange, value, to, tag));
  }

  private void send(Exchange exchange, T value, int to, int tag) {
    ObjectMessages messages = group.session().objectMessages();
    int limit = group.session().owner().maxObjectBytes();
    byte[] bytes;
    try {
      bytes = encode(value);
      if (bytes.length > limit) {
        throw ObjectMessages.tooLarge(group.rank(), bytes.length, limit);
      }
    } catch (RuntimeException | Error e) {
      messages.send(exchange, null, to, tag);
      exchange.agreed(e);
      throw e;
    }
    messages.send(exchange, bytes, to, tag);
  }

  /** Receives an object, under the rules of {@link Group#recv}, wildcards included. */
  public Message<T> recv(int from, int tag) {
    ObjectMessages.Arrival arrival =
        group.call(exchange -> group.session().objectMessages().receive(exchange, from, tag));
    if (arrival.bytes() == null) {
      throw notEncoded("recv", arrival.source());
    }
    return new Message<>(decode(arrival.bytes()), arrival.source(), arrival.tag());
  }

  /**
   * Returns the root's object on every rank.
   *
   * @param value ignored except on the root, which gets it back
   */
  public T broadcast(@Nullable T value, int root) {
    boolean isRoot = isRoot("broadcast", root);
    List<T> own = isRoot ? List.of(given(value, "the root's object")) : List.of();
    byte[] bytes = group.call(exchange -> broadcastBytes(exchange, own, root));
    return isRoot ? own.get(0) : decode(bytes);
  }

  /** Returns all ranks' objects in rank order on the root, and an empty list elsewhere. */
  public List<T> gather(T value, int root) {
    CallChecks.checkRank("gather", "root", root, group.size());
    return decodeAll(group.call(exchange -> gatherBytes(exchange, Kind.GATHER, value, root)));
  }

  /** Returns all ranks' objects, in rank order. */
  public List<T> allGather(T value) {
    return decodeAll(group.call(exchange -> gatherBytes(exchange, Kind.ALL_GATHER, value, 0)));
  }

  /** As {@link #allGather(Object)}, as a step of a longer call. */
  List<T> allGather(Exchange exchange, T value) {
    return decodeAll(gatherBytes(exchange, Kind.ALL_GATHER, value, 0));
  }

  /**
   * Returns, on rank i, the i-th of the root's objects.
   *
   * @param values one for each rank, on the root; ignored elsewhere
   */
  public T scatter(@Nullable List<? extends T> values, int root) {
    boolean isRoot = isRoot("scatter", root);
    List<T> own = isRoot ? Arguments.allGiven(values, "the root's objects") : List.of();
    if (isRoot && own.size() != group.size()) {
      throw new IllegalArgumentException(
          "scatter: there are " + own.size() + " objects for " + group.size() + " ranks");
    }
    byte[] bytes = group.call(exchange -> scatterBytes(exchange, own, root));
    return decode(bytes);
  }

  /** This rank's encoded objects, and the length of the object from or for each rank. */
  private record Encoded(List<byte[]> own, Blocks blocks) {}

  /**
   * Encodes this rank's objects, and has all ranks agree on the lengths, or on a refusal. One
   * allreduce by MAX carries a slot for each length, then one for a failed rank, then the negated
   * limit, so that the strictest rank's limit decides.
   */
  private Encoded agree(Exchange exchange, String operation, List<T> values, int firstSlot) {
    int size = group.size();
    long[] slots = new long[size + 2];
    slots[size + 1] = -group.session().owner().maxObjectBytes();
    List<byte[]> own;
    try {
      own = values.stream().map(this::encode).toList();
    } catch (RuntimeException | Error e) {
      slots[size] = 1L + group.rank();
      takeGreatest(exchange, slots);
      exchange.agreed(e);
      throw e;
    }
    for (int index = 0; index < own.size(); index++) {
      slots[firstSlot + index] = own.get(index).length;
    }
    takeGreatest(exchange, slots);
    if (slots[size] != 0) {
      throw exchange.agreed(notEncoded(operation, (int) slots[size] - 1));
    }
    for (int rank = 0; rank < size; rank++) {
      if (slots[rank] > -slots[size + 1]) {
        throw exchange.agreed(ObjectMessages.tooLarge(rank, slots[rank], -slots[size + 1]));
      }
    }
    return new Encoded(own, new Blocks(Arrays.copyOf(slots, size)));
  }

  /** An allreduce that no call on a tensor or an array can be mistaken for. */
  private void takeGreatest(Exchange exchange, long[] slots) {
    Span span = ArrayRange.of(slots).span().withShape(Shapes.OBJECT);
    exchange.run(new Call(Kind.ALL_REDUCE, null, span, ReduceOp.MAX, 0, 0));
  }

  private byte[] broadcastBytes(Exchange exchange, List<T> values, int root) {
    Encoded encoded = agree(exchange, "broadcast", values, root);
    byte[] bytes =
        group.rank() == root ? encoded.own().get(0) : new byte[(int) encoded.blocks().total()];
    exchange.run(new Call(Kind.BROADCAST, null, ArrayRange.of(bytes).span(), null, root, 0));
    return bytes;
  }

  private List<byte[]> gatherBytes(Exchange exchange, Kind kind, T value, int root) {
    Encoded encoded =
        agree(exchange, kind.method(), List.of(given(value, "the object")), group.rank());
    boolean receiving = kind == Kind.ALL_GATHER || group.rank() == root;
    Blocks blocks = encoded.blocks();
    try (CallBatch staging = new CallBatch(group.session())) {
      Span all = receiving ? staging.scratch(Device.cpu(), DType.UINT8, blocks.total()) : null;
      Span own = ownBlock(staging, all, blocks);
      ArrayRange.of(encoded.own().get(0)).copyTo(own);
      exchange.run(new Call(kind, own, all, null, root, 0, null, blocks));
      return all == null
          ? List.of()
          : IntStream.range(0, blocks.size())
              .mapToObj(rank -> read(block(all, blocks, rank)))
              .toList();
    }
  }

  private byte[] scatterBytes(Exchange exchange, List<T> values, int root) {
    Encoded encoded = agree(exchange, "scatter", values, 0);
    Blocks blocks = encoded.blocks();
    try (CallBatch staging = new CallBatch(group.session())) {
      Span all = null;
      if (group.rank() == root) {
        all = staging.scratch(Device.cpu(), DType.UINT8, blocks.total());
        for (int rank = 0; rank < blocks.size(); rank++) {
          ArrayRange.of(encoded.own().get(rank)).copyTo(block(all, blocks, rank));
        }
      }
      Span own = ownBlock(staging, all, blocks);
      exchange.run(new Call(Kind.SCATTER, all, own, null, root, 0, blocks, null));
      return read(own);
    }
  }

  private Span ownBlock(CallBatch staging, @Nullable Span all, Blocks blocks) {
    return all == null
        ? staging.scratch(Device.cpu(), DType.UINT8, blocks.count(group.rank()))
        : block(all, blocks, group.rank());
  }

  private static Span block(Span all, Blocks blocks, int rank) {
    return Spans.slice(all, blocks.start(rank), blocks.count(rank));
  }

  private static byte[] read(Span span) {
    byte[] bytes = new byte[(int) span.count()];
    ArrayRange.of(bytes).copyFrom(span);
    return bytes;
  }

  private boolean isRoot(String operation, int root) {
    CallChecks.checkRank(operation, "root", root, group.size());
    return group.rank() == root;
  }

  private byte[] encode(T value) {
    try {
      return given(codec.encode(value), "the encoder's result");
    } catch (IOException | RuntimeException e) {
      throw new TuttiException(group + ": the codec could not encode an object: " + e, e);
    }
  }

  private List<T> decodeAll(List<byte[]> objects) {
    return objects.stream().map(this::decode).toList();
  }

  private T decode(byte[] bytes) {
    try {
      return codec.decode(bytes);
    } catch (IOException | RuntimeException e) {
      throw new TuttiException(group + ": the codec could not decode an object: " + e, e);
    }
  }

  private TuttiException notEncoded(String operation, int sender) {
    return new TuttiException(
        "%s: %s: rank %s could not encode its object, or it was too large; its own error says why"
            .formatted(group, operation, sender));
  }
}
