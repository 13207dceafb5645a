package io.tutti.internal.wire;

import com.google.common.primitives.Longs;
import io.tutti.DType;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.internal.proto.CallSpec;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.util.List;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** Converts calls and receipts to and from their messages, whose enums number as Java's do. */
public final class CallCodec {
  private static final Kind[] KINDS = Kind.values();
  private static final DType[] TYPES = DType.values();
  private static final ReduceOp[] REDUCTIONS = ReduceOp.values();

  private CallCodec() {}

  /** Encodes a call, naming each buffer by its handle. */
  public static CallSpec encode(Call call, ToLongFunction<Buffer> handles) {
    CallSpec.Builder spec =
        CallSpec.newBuilder()
            .setKindValue(call.kind().ordinal())
            .setPeer(call.peer())
            .setTag(call.tag())
            .setSource(call.source());
    if (call.in() != null) {
      spec.setIn(encode(call.in(), handles));
    }
    if (call.out() != null) {
      spec.setOut(encode(call.out(), handles));
    }
    if (call.reduction() != null) {
      spec.setReductionValue(call.reduction().ordinal());
    }
    if (call.inBlocks() != null) {
      spec.addAllInCounts(Longs.asList(call.inBlocks().counts()));
    }
    if (call.outBlocks() != null) {
      spec.addAllOutCounts(Longs.asList(call.outBlocks().counts()));
    }
    for (List<Call> part : call.parts()) {
      CallSpec.Part.Builder calls = spec.addPartsBuilder();
      part.forEach(step -> calls.addCalls(encode(step, handles)));
    }
    return spec.build();
  }

  private static CallSpec.Elements encode(Span span, ToLongFunction<Buffer> handles) {
    CallSpec.Elements.Builder elements = CallSpec.Elements.newBuilder();
    if (span.buffer() instanceof CallerMemory) {
      elements.setArrayBytes(span.buffer().bytes());
    }
    return elements
        .setBuffer(handles.applyAsLong(span.buffer()))
        .setTypeValue(span.type().ordinal())
        .setOffset(span.offset())
        .setCount(span.count())
        .setShape(span.shape())
        .build();
  }

  /** Decodes a call, which has yet to pass {@link io.tutti.internal.spi.CallChecks}. */
  public static Call decode(CallSpec spec, Function<CallSpec.Elements, Buffer> buffers) {
    return new Call(
        constant(KINDS, spec.getKindValue(), "operation"),
        spec.hasIn() ? decode(spec.getIn(), buffers) : null,
        spec.hasOut() ? decode(spec.getOut(), buffers) : null,
        spec.hasReduction() ? constant(REDUCTIONS, spec.getReductionValue(), "reduction") : null,
        spec.getPeer(),
        spec.getTag(),
        blocks(spec.getInCountsList()),
        blocks(spec.getOutCountsList()),
        spec.getSource(),
        spec.getPartsList().stream()
            .map(part -> part.getCallsList().stream().map(step -> decode(step, buffers)).toList())
            .toList());
  }

  private static Span decode(
      CallSpec.Elements elements, Function<CallSpec.Elements, Buffer> buffers) {
    return new Span(
        buffers.apply(elements),
        constant(TYPES, elements.getTypeValue(), "type"),
        elements.getOffset(),
        elements.getCount(),
        elements.getShape());
  }

  /** Returns the result of an operation that succeeded with this receipt, or with none. */
  public static Reply.Builder result(@Nullable Receipt receipt) {
    Reply.Builder reply = Reply.newBuilder();
    return receipt == null
        ? reply
        : reply.setReceived(
            Reply.Received.newBuilder()
                .setSource(receipt.source())
                .setTag(receipt.tag())
                .setCount(receipt.count()));
  }

  /** Returns the receipt in an operation's reply, if there is one. */
  public static @Nullable Receipt receipt(Reply reply) {
    if (!reply.hasReceived()) {
      return null;
    }
    Reply.Received received = reply.getReceived();
    return new Receipt(received.getSource(), received.getTag(), received.getCount());
  }

  private static @Nullable Blocks blocks(List<Long> counts) {
    return counts.isEmpty() ? null : new Blocks(Longs.toArray(counts));
  }

  private static <E> E constant(E[] constants, int number, String what) {
    if (number < 0 || number >= constants.length) {
      throw new IllegalArgumentException("this worker knows no " + what + " numbered " + number);
    }
    return constants[number];
  }
}
