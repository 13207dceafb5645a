package io.tutti.it.api;

import io.tutti.Group;
import io.tutti.TuttiException;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.RankBackend;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Stands between one rank and its real worker, and refuses a chosen request without passing it on.
 * It sees the rank's allocations, and every request of the groups that are derived afterwards.
 */
final class Tripwire {
  static final String MESSAGE = "the tripwire left no room";

  private static final Set<Class<?>> WRAPPED =
      Set.of(GroupBackend.class, PreparedCall.class, PlanBackend.class);

  /** Every other method of the back end counts, so a new one is covered by itself. */
  private static final Set<String> NEVER_REFUSED =
      Set.of("close", "abort", "fail", "failure", "mailbox", "equals", "hashCode", "toString");

  private final Random random;
  private final AtomicInteger passes = new AtomicInteger(-1);
  private volatile boolean tripped;
  private volatile boolean dropsAborts;

  Tripwire(Group world, long seed) throws ReflectiveOperationException {
    random = new Random(seed);
    Object session = field(world, "session").get(world);
    Object rank = field(session, "owner").get(session);
    Field backend = field(rank, "backend");
    backend.set(rank, wrap(RankBackend.class, backend.get(rank)));
  }

  /** Lets this many requests pass, and refuses the next. */
  void arm(int requests) {
    tripped = false;
    passes.set(requests);
  }

  /** Returns whether a request was refused. */
  boolean disarm() {
    passes.set(-1);
    return tripped;
  }

  void dropAborts(boolean drop) {
    dropsAborts = drop;
  }

  private Object wrap(Class<?> type, Object real) {
    return Proxy.newProxyInstance(
        type.getClassLoader(),
        new Class<?>[] {type},
        (proxy, method, arguments) -> intercept(real, method, arguments));
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The proxy's caller gets it as a future.
  private Object intercept(Object real, Method method, Object[] arguments) throws Throwable {
    if (dropsAborts && method.getName().equals("abort")) {
      throw new OutOfMemoryError(MESSAGE);
    }
    if (!NEVER_REFUSED.contains(method.getName()) && passes.getAndDecrement() == 0) {
      tripped = true;
      Throwable refusal =
          random.nextBoolean() ? new TuttiException(MESSAGE) : new OutOfMemoryError(MESSAGE);
      if (method.getReturnType().equals(CompletableFuture.class) && random.nextBoolean()) {
        return CompletableFuture.failedFuture(refusal);
      }
      throw refusal;
    }
    try {
      Object result = method.invoke(real, arguments);
      Class<?> type = method.getReturnType();
      return WRAPPED.contains(type) ? wrap(type, result) : result;
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }

  private static Field field(Object owner, String name) throws NoSuchFieldException {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
