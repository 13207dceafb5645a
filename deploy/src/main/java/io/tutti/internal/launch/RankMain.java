package io.tutti.internal.launch;

import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/** Calls a program's {@code main} as {@code java} would, but ends the JVM if it throws. */
final class RankMain {
  private RankMain() {}

  /** Takes the program's main class, and then its arguments. */
  static void main(String[] arguments) {
    try {
      call(Class.forName(arguments[0]), Arrays.copyOfRange(arguments, 1, arguments.length));
    } catch (InvocationTargetException e) {
      Thread thread = Thread.currentThread();
      thread.getUncaughtExceptionHandler().uncaughtException(thread, e.getCause());
      // The other ranks must not wait for threads that the program left running.
      System.exit(1);
    } catch (ReflectiveOperationException e) {
      System.err.println("tutti: cannot call the main method of " + arguments[0] + ": " + e);
      System.exit(1);
    }
  }

  private static void call(Class<?> type, String[] arguments) throws ReflectiveOperationException {
    Method main = findMain(type).orElseThrow(() -> new NoSuchMethodException("main"));
    main.setAccessible(true);
    Object target = null;
    if (!Modifier.isStatic(main.getModifiers())) {
      Constructor<?> constructor = type.getDeclaredConstructor();
      constructor.setAccessible(true);
      target = constructor.newInstance();
    }
    main.invoke(target, main.getParameterCount() == 0 ? new Object[0] : new Object[] {arguments});
  }

  private static Optional<Method> findMain(Class<?> type) {
    return Stream.<Class<?>>iterate(type, Objects::nonNull, Class::getSuperclass)
        .flatMap(owner -> Arrays.stream(owner.getDeclaredMethods()))
        .filter(RankMain::isMain)
        .max(Comparator.comparingInt(Method::getParameterCount));
  }

  private static boolean isMain(Method method) {
    return method.getName().equals("main")
        && !Modifier.isPrivate(method.getModifiers())
        && (method.getParameterCount() == 0
            || Arrays.equals(method.getParameterTypes(), new Class<?>[] {String[].class}));
  }
}
