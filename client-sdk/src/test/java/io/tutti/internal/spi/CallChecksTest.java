package io.tutti.internal.spi;

import static io.tutti.DType.BOOL;
import static io.tutti.DType.FLOAT16;
import static io.tutti.DType.FLOAT32;
import static io.tutti.DType.INT32;
import static io.tutti.DType.INT64;
import static io.tutti.ReduceOp.AVG;
import static io.tutti.ReduceOp.BXOR;
import static io.tutti.ReduceOp.SUM;
import static io.tutti.internal.spi.Kind.ALL_GATHER;
import static io.tutti.internal.spi.Kind.ALL_REDUCE;
import static io.tutti.internal.spi.Kind.ALL_TO_ALL;
import static io.tutti.internal.spi.Kind.BARRIER;
import static io.tutti.internal.spi.Kind.BROADCAST;
import static io.tutti.internal.spi.Kind.COMBINE;
import static io.tutti.internal.spi.Kind.CONVERT;
import static io.tutti.internal.spi.Kind.COPY;
import static io.tutti.internal.spi.Kind.GATHER;
import static io.tutti.internal.spi.Kind.RECV;
import static io.tutti.internal.spi.Kind.REDUCE_SCATTER;
import static io.tutti.internal.spi.Kind.SCATTER;
import static io.tutti.internal.spi.Kind.SEND;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatNoException;

import io.tutti.DType;
import io.tutti.Device;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import org.junit.jupiter.api.Test;

/** Every call here is made by rank 1 of 3. */
final class CallChecksTest {
  private final Buffer first = buffer(Device.cpu());
  private final Buffer second = buffer(Device.cpu());
  private final Buffer gpu = buffer(Device.cuda(0));
  private final Span two = floats(first, 0, 2);
  private final Span six = floats(second, 0, 6);

  @Test
  void tensorsMustBePresentAndInsideTheirBuffers() {
    accepts(new Call(BROADCAST, null, floats(first, 64, 0), null, 0, 0));
    refuses("tensor is null", new Call(BROADCAST, null, null, null, 0, 0));
    Span[] outside = {
      floats(first, 60, 5),
      floats(first, 65, 0),
      floats(first, -1, 1),
      floats(first, 0, -1),
      floats(first, 0, 1L << 62),
      new Span(first, FLOAT32, Long.MIN_VALUE, 1),
      new Span(first, FLOAT32, 2, 1)
    };
    for (Span span : outside) {
      refuses("outside its buffer", new Call(BROADCAST, null, span, null, 0, 0));
    }
  }

  @Test
  void strayArgumentsAreRefused() {
    accepts(new Call(BARRIER, null, null, null, 0, 0));
    refuses("does not take", new Call(BARRIER, two, null, null, 0, 0));
    refuses("does not take", new Call(BROADCAST, null, two, SUM, 0, 0));
    refuses("does not take", new Call(ALL_REDUCE, null, two, SUM, 1, 0));
    refuses("does not take", new Call(GATHER, two, six, null, 0, 0));
    refuses("does not take", new Call(SEND, two, six, null, 0, 0));
  }

  @Test
  void ranksAndTagsMustBeInRange() {
    accepts(new Call(SEND, two, null, null, 1, Integer.MAX_VALUE));
    accepts(new Call(RECV, null, two, null, Call.ANY, Call.ANY));
    refuses("root is 3", new Call(BROADCAST, null, two, null, 3, 0));
    refuses("destination is -1", new Call(SEND, two, null, null, Call.ANY, 0));
    refuses("source is -2", new Call(RECV, null, two, null, -2, 0));
    refuses("tag cannot be negative", new Call(SEND, two, null, null, 0, Call.ANY));
    refuses("tag cannot be negative", new Call(RECV, null, two, null, 0, -2));
  }

  @Test
  void reductionsMustSuitTheType() {
    accepts(new Call(ALL_REDUCE, null, span(first, BOOL, 2), BXOR, 0, 0));
    refuses("reduction is null", new Call(ALL_REDUCE, null, two, null, 0, 0));
    refuses("BXOR is not defined on FLOAT32", new Call(REDUCE_SCATTER, six, two, BXOR, 0, 0));
    refuses("AVG is not", new Call(ALL_REDUCE, null, span(first, BOOL, 2), AVG, 0, 0));
  }

  @Test
  void wholesMustHoldABlockForEachRank() {
    accepts(new Call(GATHER, two, null, null, 0, 0));
    accepts(new Call(ALL_GATHER, two, floats(gpu, 0, 6), null, 0, 0));
    refuses("root's output is null", new Call(GATHER, two, null, null, 1, 0));
    refuses("root's input is null", new Call(SCATTER, null, two, null, 1, 0));
    refuses("has 5 elements", new Call(ALL_GATHER, two, floats(second, 0, 5), null, 0, 0));
    refuses("types differ", new Call(ALL_GATHER, two, span(second, INT32, 6), null, 0, 0));
    refuses("do not divide", new Call(ALL_TO_ALL, two, floats(second, 0, 2), null, 0, 0));
    refuses("counts differ", new Call(ALL_TO_ALL, two, six, null, 0, 0));
  }

  @Test
  void onlyTheOwnBlockMayOverlap() {
    accepts(new Call(ALL_GATHER, floats(second, 2, 2), six, null, 0, 0));
    accepts(new Call(REDUCE_SCATTER, six, floats(second, 2, 2), SUM, 0, 0));
    accepts(new Call(ALL_GATHER, floats(second, 6, 2), six, null, 0, 0));
    accepts(new Call(COPY, two, two, null, 0, 0));
    refuses("overlap", new Call(ALL_GATHER, floats(second, 0, 2), six, null, 0, 0));
    refuses("overlap", new Call(SCATTER, six, floats(second, 5, 2), null, 1, 0));
    refuses("overlap", new Call(ALL_TO_ALL, six, six, null, 0, 0));
    refuses("overlap", new Call(COPY, two, floats(first, 1, 2), null, 0, 0));
  }

  @Test
  void unevenCountsMustMatchTheTensors() {
    Blocks blocks = new Blocks(1, 2, 3);
    accepts(new Call(ALL_GATHER, floats(second, 1, 2), six, null, 0, 0, null, blocks));
    accepts(new Call(ALL_TO_ALL, two, six, null, 0, 0, new Blocks(0, 2, 0), blocks));
    refuses("overlap", new Call(ALL_GATHER, floats(second, 2, 2), six, null, 0, 0, null, blocks));
    refuses("2 counts", new Call(GATHER, two, null, null, 0, 0, null, new Blocks(1, 2)));
    refuses("rank 1 is 0", new Call(SCATTER, null, two, null, 0, 0, new Blocks(2, 0, 2), null));
    refuses("add up to 7", new Call(SCATTER, six, two, null, 1, 0, new Blocks(2, 2, 3), null));
    refuses("too large", new Call(GATHER, two, null, null, 0, 0, null, new Blocks(1L << 61, 2, 0)));
    refuses("both", new Call(ALL_TO_ALL, two, six, null, 0, 0, null, blocks));
    refuses("itself", new Call(ALL_TO_ALL, two, six, null, 0, 0, new Blocks(1, 1, 0), blocks));
  }

  @Test
  void onlyACopyCrossesDevices() {
    Span half = span(second, FLOAT16, 2);
    accepts(new Call(COPY, two, floats(gpu, 0, 2), null, 0, 0));
    accepts(new Call(CONVERT, two, half, null, 0, 3));
    accepts(new Call(CONVERT, span(first, INT32, 2), span(second, INT64, 2), null, 0, 1));
    refuses("one device", new Call(COMBINE, two, floats(gpu, 0, 2), SUM, 0, 0));
    refuses("AVG", new Call(COMBINE, two, floats(second, 0, 2), AVG, 0, 0));
    refuses("cannot divide", new Call(CONVERT, two, half, null, 0, 0));
    refuses("cannot convert", new Call(CONVERT, two, span(second, INT64, 2), null, 0, 1));
    refuses("overlap", new Call(CONVERT, two, span(first, FLOAT16, 2), null, 0, 1));
  }

  private static void accepts(Call call) {
    assertThatNoException().isThrownBy(() -> CallChecks.check(call, 1, 3));
  }

  private static void refuses(String because, Call call) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> CallChecks.check(call, 1, 3))
        .withMessageStartingWith(call.kind().method())
        .withMessageContaining(because);
  }

  private static Span floats(Buffer buffer, long start, long count) {
    return new Span(buffer, FLOAT32, start * Float.BYTES, count);
  }

  private static Span span(Buffer buffer, DType type, long count) {
    return new Span(buffer, type, 0, count);
  }

  /** Returns a buffer of 256 bytes that fails the test if a check touches its contents. */
  private static Buffer buffer(Device device) {
    return (Buffer)
        Proxy.newProxyInstance(
            Buffer.class.getClassLoader(),
            new Class<?>[] {Buffer.class},
            (proxy, method, arguments) ->
                switch (method.getName()) {
                  case "bytes" -> 256L;
                  case "device" -> device;
                  case "isReadOnly", "needsAlignment" ->
                      InvocationHandler.invokeDefault(proxy, method, arguments);
                  case "equals" ->
                      Proxy.getInvocationHandler(proxy)
                          .equals(Proxy.getInvocationHandler(arguments[0]));
                  default -> throw new AssertionError(method);
                });
  }
}
