package io.tutti;

import static io.tutti.Arguments.given;

import io.tutti.ObjectAgreement.Encoded;
import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.client.session.ObjectMessages;
import io.tutti.internal.client.session.Spans;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Guise;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.Supplier;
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
 * <p>Each collective here is at least two of the group's: one for the lengths, and one for the
 * bytes.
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
    byte[] bytes =
        group.call(
            exchange ->
                broadcastBytes(exchange, agree(exchange, Guise.BROADCAST, root, own, root), root));
    return isRoot ? own.get(0) : decode(bytes);
  }

  /** Returns all ranks' objects in rank order on the root, and an empty list elsewhere. */
  public List<T> gather(T value, int root) {
    CallChecks.checkRank("gather", "root", root, group.size());
    return decodeAll(group.call(exchange -> gatherBytes(exchange, Guise.GATHER, value, root)));
  }

  /** Returns all ranks' objects, in rank order. */
  public List<T> allGather(T value) {
    return decodeAll(group.call(exchange -> gatherBytes(exchange, Guise.ALL_GATHER, value, 0)));
  }

  /** As {@link #allGather(Object)}, as the first step of a longer call. */
  List<T> allGather(Exchange exchange, Guise call, T value) {
    return decodeAll(gatherBytes(exchange, call, value, 0));
  }

  /**
   * Returns, on rank i, the i-th of the root's objects.
   *
   * @param values one for each rank, on the root; ignored elsewhere
   */
  public T scatter(@Nullable List<? extends T> values, int root) {
    boolean isRoot = isRoot("scatter", root);
    List<T> own = isRoot ? oneForEachRank("scatter", values, "the root's objects") : List.of();
    byte[] bytes = group.call(exchange -> scatterBytes(exchange, own, root));
    return decode(bytes);
  }

  /**
   * Sends the j-th object to rank j, and returns what each rank sent to this one, in rank order.
   */
  public List<T> allToAll(List<? extends T> values) {
    List<T> own = oneForEachRank("allToAll", values, "the objects");
    return decodeAll(group.call(exchange -> allToAllBytes(exchange, own)));
  }

  /**
   * Returns the left fold of all ranks' objects, in rank order, on every rank. Rank 0 alone folds,
   * and all decode its result, so they get equal objects whatever the function does.
   *
   * <p>The function gets decoded copies, and may change them. If it or a decoder throws while
   * folding, or it returns null, every rank gets a {@link TuttiException} and the group stays
   * usable.
   */
  public T allReduce(T value, BinaryOperator<T> fold) {
    given(fold, "the fold");
    Guise call = Guise.ALL_REDUCE;
    return decode(
        group.call(
            exchange -> {
              List<byte[]> all = gatherBytes(exchange, call, value, 0);
              Encoded result = agreeOnFold(exchange, call, 0, () -> encodeAll(fold(all, fold)));
              return broadcastBytes(exchange, result, 0);
            }));
  }

  /**
   * As {@link #allReduce}, but the root folds, and keeps the result.
   *
   * @return null except on the root
   */
  public @Nullable T reduce(T value, BinaryOperator<T> fold, int root) {
    CallChecks.checkRank("reduce", "root", root, group.size());
    given(fold, "the fold");
    List<T> result = new ArrayList<>();
    group.perform(
        exchange -> {
          List<byte[]> all = gatherBytes(exchange, Guise.REDUCE, value, root);
          agreeOnFold(
              exchange,
              Guise.REDUCE,
              root,
              () -> {
                result.addAll(fold(all, fold));
                return List.of();
              });
        });
    return result.isEmpty() ? null : result.get(0);
  }

  /** Returns the one result, or none on a rank that has no objects. */
  private List<T> fold(List<byte[]> objects, BinaryOperator<T> fold) {
    if (objects.isEmpty()) {
      return List.of();
    }
    T total = decode(objects.get(0));
    for (int rank = 1; rank < objects.size(); rank++) {
      T next = decode(objects.get(rank));
      try {
        total = given(fold.apply(total, next), "its result");
      } catch (Exception e) {
        throw new TuttiException(
            "%s: the fold failed at rank %s's object: %s".formatted(group, rank, e), e);
      }
    }
    return List.of(total);
  }

  private Encoded agreeOnFold(
      Exchange exchange, Guise call, int root, Supplier<List<byte[]>> folder) {
    return ObjectAgreement.reach(
        group,
        exchange,
        call.tag(root),
        folder,
        0,
        rank ->
            new TuttiException(
                "%s: %s: rank %s could not fold the objects; its own error says why"
                    .formatted(group, call.method(), rank)));
  }

  private Encoded agree(Exchange exchange, Guise call, int root, List<T> values, int firstSlot) {
    return ObjectAgreement.reach(
        group,
        exchange,
        call.tag(root),
        () -> encodeAll(values),
        firstSlot,
        rank -> notEncoded(call.method(), rank));
  }

  private byte[] broadcastBytes(Exchange exchange, Encoded encoded, int root) {
    byte[] bytes =
        group.rank() == root ? encoded.own().get(0) : new byte[(int) encoded.blocks().total()];
    exchange.run(new Call(Kind.BROADCAST, null, ArrayRange.of(bytes).span(), null, root, 0));
    return bytes;
  }

  private List<byte[]> gatherBytes(Exchange exchange, Guise call, T value, int root) {
    Encoded encoded =
        agree(exchange, call, root, List.of(given(value, "the object")), group.rank());
    Kind kind = call == Guise.ALL_GATHER || call == Guise.NESTED ? Kind.ALL_GATHER : Kind.GATHER;
    boolean receiving = kind == Kind.ALL_GATHER || group.rank() == root;
    Blocks blocks = encoded.blocks();
    try (CallBatch staging = new CallBatch(group.session())) {
      Span all = receiving ? staging.scratch(Device.cpu(), DType.UINT8, blocks.total()) : null;
      Span own = ownBlock(staging, all, blocks);
      ArrayRange.of(encoded.own().get(0)).copyTo(own);
      exchange.run(new Call(kind, own, all, null, root, 0, null, blocks));
      return all == null ? List.of() : readAll(all, blocks);
    }
  }

  private byte[] scatterBytes(Exchange exchange, List<T> values, int root) {
    Encoded encoded = agree(exchange, Guise.SCATTER, root, values, 0);
    Blocks blocks = encoded.blocks();
    try (CallBatch staging = new CallBatch(group.session())) {
      Span all = null;
      if (group.rank() == root) {
        all = staging.scratch(Device.cpu(), DType.UINT8, blocks.total());
        writeAll(encoded.own(), all, blocks);
      }
      Span own = ownBlock(staging, all, blocks);
      exchange.run(new Call(Kind.SCATTER, all, own, null, root, 0, blocks, null));
      return read(own);
    }
  }

  private List<byte[]> allToAllBytes(Exchange exchange, List<T> values) {
    List<byte[]> own = agree(exchange, Guise.ALL_TO_ALL, 0, values, 0).own();
    Blocks sent = new Blocks(own.stream().mapToLong(bytes -> bytes.length).toArray());
    Blocks received =
        Uneven.exchangeCounts(
            group, exchange, Kind.ALL_TO_ALL, Guise.ALL_TO_ALL.tag(0), sent.counts());
    try (CallBatch staging = new CallBatch(group.session())) {
      Span both = staging.scratch(Device.cpu(), DType.UINT8, sent.total() + received.total());
      Span in = Spans.slice(both, 0, sent.total());
      Span out = Spans.slice(both, sent.total(), received.total());
      writeAll(own, in, sent);
      exchange.run(new Call(Kind.ALL_TO_ALL, in, out, null, 0, 0, sent, received));
      return readAll(out, received);
    }
  }

  private static void writeAll(List<byte[]> objects, Span all, Blocks blocks) {
    for (int rank = 0; rank < blocks.size(); rank++) {
      ArrayRange.of(objects.get(rank)).copyTo(block(all, blocks, rank));
    }
  }

  private static List<byte[]> readAll(Span all, Blocks blocks) {
    return IntStream.range(0, blocks.size())
        .mapToObj(rank -> read(block(all, blocks, rank)))
        .toList();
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

  private List<T> oneForEachRank(
      String operation, @Nullable List<? extends T> values, String name) {
    List<T> objects = Arguments.allGiven(values, name);
    if (objects.size() != group.size()) {
      throw new IllegalArgumentException(
          operation + ": there are " + objects.size() + " objects for " + group.size() + " ranks");
    }
    return objects;
  }

  private List<byte[]> encodeAll(List<T> values) {
    return values.stream().map(this::encode).toList();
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
