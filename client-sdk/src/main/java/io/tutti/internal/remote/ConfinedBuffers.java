package io.tutti.internal.remote;

import static com.google.common.base.Preconditions.checkArgument;

import java.lang.reflect.Method;
import java.nio.Buffer;
import java.nio.ByteBuffer;

/** Finds the buffers that only one thread may touch, since several serve a daemon's requests. */
final class ConfinedBuffers {
  private static final int FIRST_JAVA_WITH_ARENAS = 21;
  private static final Thread ANOTHER = new Thread("tutti-never-started");

  /** By reflection, since the SDK is built for Java 17. */
  private static final class Segments {
    static final Method OF_BUFFER = method("ofBuffer", Buffer.class);
    static final Method IS_ACCESSIBLE_BY = method("isAccessibleBy", Thread.class);

    private static Method method(String name, Class<?> parameter) {
      try {
        return Class.forName("java.lang.foreign.MemorySegment").getMethod(name, parameter);
      } catch (ReflectiveOperationException e) {
        throw new LinkageError("this JVM has no MemorySegment." + name, e);
      }
    }
  }

  private ConfinedBuffers() {}

  static void refuse(ByteBuffer buffer) {
    if (buffer.isDirect() && Runtime.version().feature() >= FIRST_JAVA_WITH_ARENAS) {
      checkArgument(
          isShared(buffer),
          "a worker daemon cannot use a confined arena's memory: take it from Arena.ofShared()"
              + " or Arena.ofAuto()");
    }
  }

  private static boolean isShared(ByteBuffer buffer) {
    try {
      Object segment = Segments.OF_BUFFER.invoke(null, buffer);
      return Boolean.TRUE.equals(Segments.IS_ACCESSIBLE_BY.invoke(segment, ANOTHER));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("a buffer's arena could not be found", e);
    }
  }
}
