package io.tutti.internal.foreign;

import com.google.common.primitives.Ints;
import io.tutti.Store;
import io.tutti.internal.client.join.JoinOverrides;
import io.tutti.internal.client.join.Joiner;
import io.tutti.internal.client.join.RendezvousPoint;
import io.tutti.internal.client.session.GroupSession;
import io.tutti.internal.client.session.RankSession;
import io.tutti.internal.rpc.ForkMark;
import io.tutti.internal.worker.WarmUp;
import java.lang.reflect.Constructor;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What the program asks for seldom. A command's name comes first, and mostly a group's handle. */
final class ForeignCommands {
  /** What the program has thrown, in its own words. */
  private static final class ProgramError extends Exception {
    private static final long serialVersionUID = 1;

    ProgramError(String text) {
      super(text);
    }

    @Override
    @SuppressWarnings("OverrideThrowableToString") // Its Java class means nothing to users.
    public String toString() {
      return String.valueOf(getMessage());
    }
  }

  private final ForeignGroups groups;
  private final ForeignCalls calls;
  private volatile Optional<WarmUp> warmUp = Optional.empty();

  ForeignCommands(ForeignGroups groups, ForeignCalls calls) {
    this.calls = calls;
    this.groups = groups;
  }

  /** Returns the reply's fields. */
  List<?> run(Fields fields) throws ReflectiveOperationException {
    String name = fields.text();
    return switch (name) {
      case "fork-mark" -> List.of(ForkMark.KEEP_COUNT);
      case "warm-up" -> done(this::startWarmUp);
      case "exit" -> {
        warmUp.ifPresent(WarmUp::close);
        yield ForeignExit.handler().stream().boxed().toList();
      }
      case "join" -> opened(join(fields));
      case "close" -> done(() -> groups.close(fields.number()));
      default ->
          onGroup(name, groups.get(fields.number()), Duration.ofNanos(fields.number()), fields);
    };
  }

  private List<?> onGroup(String name, GroupSession group, Duration timeout, Fields fields)
      throws ReflectiveOperationException {
    RankSession rank = group.owner();
    return switch (name) {
      case "subgroup" -> {
        int[] members = Ints.toArray(fields.rest().stream().map(Integer::valueOf).toList());
        yield opened(group.subgroup(members, "", timeout));
      }
      case "shrink" -> opened(group.shrink(timeout));
      case "restore" -> opened(group.restore(timeout));
      case "abort" -> done(() -> group.abort(new ProgramError(fields.text())));
      case "crash" -> done(() -> rank.reportCrash(new ProgramError(fields.text())));
      case "waiting-replacements" -> List.of(rank.waitingReplacements());
      case "is-replacement" -> List.of(rank.isReplacement());
      case "is-draining" -> List.of(rank.isDraining());
      default -> onStore(name, store(rank, timeout), fields.text(), fields);
    };
  }

  private static List<?> onStore(String name, Store store, String key, Fields fields) {
    return switch (name) {
      case "set" -> done(() -> store.set(key, fields.bytes()));
      case "get" -> List.of((Object) store.get(key));
      case "add" -> List.of(store.add(key, fields.number()));
      case "create" -> List.of(store.compareAndSet(key, null, fields.bytes()));
      case "replace" -> List.of(store.compareAndSet(key, fields.bytes(), fields.bytes()));
      case "check" -> List.of(store.check(key));
      case "delete" -> List.of(store.delete(key));
      case "keys" -> store.keys(key);
      default -> throw new IllegalArgumentException("there is no command \"" + name + "\"");
    };
  }

  /**
   * Takes the rank and size, or -1 to leave them to the variables; the timeout; the address of a
   * {@link CallbackRendezvous}'s function, or 0; and each variable's name and value.
   */
  private static GroupSession join(Fields fields) {
    Optional<Integer> rank = Optional.of((int) fields.number()).filter(given -> given >= 0);
    Optional<Integer> size = Optional.of((int) fields.number()).filter(given -> given >= 0);
    Duration timeout = Duration.ofNanos(fields.number());
    Optional<RendezvousPoint> rendezvous =
        Optional.of(fields.number()).filter(address -> address != 0).map(CallbackRendezvous::new);
    List<String> words = fields.rest();
    Map<String, String> variables = new HashMap<>();
    for (int index = 0; index < words.size(); index += 2) {
      variables.put(words.get(index), words.get(index + 1));
    }
    JoinOverrides options =
        new JoinOverrides(
            rank,
            size,
            Optional.empty(),
            Optional.empty(),
            Optional.empty(),
            Optional.empty(),
            rendezvous,
            Optional.of(timeout));
    return Joiner.join(options, variables, false).world();
  }

  private void startWarmUp() {
    warmUp = Optional.of(WarmUp.forGuest(calls::count));
  }

  /** Its constructor is hidden from users, and so from this package too. */
  private static Store store(RankSession rank, Duration timeout)
      throws ReflectiveOperationException {
    Constructor<Store> hidden =
        Store.class.getDeclaredConstructor(RankSession.class, Duration.class);
    hidden.setAccessible(true);
    return hidden.newInstance(rank, timeout);
  }

  private List<?> opened(GroupSession group) {
    return List.of(groups.add(group), group.rank(), group.size(), group.isOnOneHost() ? 1 : 0);
  }

  private static List<?> done(Runnable action) {
    action.run();
    return List.of();
  }
}
