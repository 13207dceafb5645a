package io.tutti.internal.worker.kernel;

import java.io.IOException;
import java.io.InputStream;
import java.lang.constant.ConstantDescs;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;

/**
 * One pass over memory, for one {@link Recipe} and one {@link Shape}.
 *
 * <p>The compiler makes a fast loop only from constant types and operators, and from a profile that
 * no other loop has shared. So a subclass is a template, which reads its purpose into static
 * finals, and {@link #of} loads a private copy of it for each purpose. In a copy, the branches for
 * other purposes fold away. A template has no nested classes or lambdas, and so no switch on an
 * enum: those would not be copied with it.
 *
 * <p>No test can see whether the compiler has vectorised a loop. After a change, run {@code
 * FoldBenchmark}.
 */
abstract class Loop {
  /** What a copy of a template is for. */
  record Purpose(Class<? extends Loop> template, Recipe recipe, Shape shape) {}

  private static final Map<Purpose, Loop> COPIES = new ConcurrentHashMap<>();

  /** Each operand is a segment of the shape's class, and an offset in bytes. */
  abstract void run(
      MemorySegment targetBase,
      long target,
      MemorySegment leftBase,
      long left,
      MemorySegment rightBase,
      long right,
      int count,
      int divisor,
      Scratch scratch);

  /** Returns the process's one copy for the purpose, so that it is compiled once. */
  static Loop of(Class<? extends Loop> template, Recipe recipe, Shape shape) {
    return COPIES.computeIfAbsent(new Purpose(template, recipe, shape), Loop::copy);
  }

  /** Returns the purpose of the copy whose own lookup this is. */
  static Purpose purposeOf(MethodHandles.Lookup copy) {
    try {
      return MethodHandles.classData(copy, ConstantDescs.DEFAULT_NAME, Purpose.class);
    } catch (IllegalAccessException e) {
      throw new IllegalStateException("not the lookup of a loop: " + copy, e);
    }
  }

  private static Loop copy(Purpose purpose) {
    String file = purpose.template().getSimpleName() + ".class";
    try (InputStream code = Objects.requireNonNull(Loop.class.getResourceAsStream(file), file)) {
      return MethodHandles.lookup()
          .defineHiddenClassWithClassData(code.readAllBytes(), purpose, true)
          .lookupClass()
          .asSubclass(Loop.class)
          .getDeclaredConstructor()
          .newInstance();
    } catch (IOException | ReflectiveOperationException e) {
      throw new IllegalStateException("cannot load " + purpose, e);
    }
  }
}
