package io.tutti.internal.worker.engine;

import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.group.Fingerprint;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.operation.BoundCall;
import io.tutti.internal.worker.operation.Matcher;
import io.tutti.internal.worker.tensor.Claims;
import io.tutti.internal.worker.tensor.Operand;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Calls that run in order, and the ranges that they need from their start to their end. */
final class Script {
  private record Need(Operand operand, Claims.Claim claim, Call call) {}

  final BoundCall[] calls;

  /** Whether it takes turns, as a whole, with the group's others that hold a collective. */
  final boolean ordered;

  private final List<Need> needs = new ArrayList<>(2);

  /**
   * The members stand for the order of the group's collectives, and the matcher for its receives'.
   *
   * @param once whether it runs only once at a time, so that a lone call's parts may each take
   *     their own turn
   */
  Script(BoundCall[] calls, boolean once, Members members, Matcher matcher) {
    this.calls = calls;
    ordered = !(once && calls.length == 1 && calls[0].kind.hasParts()) && isOrdered(calls);
    addAll(calls, ordered, members, matcher);
  }

  /** Returns whether any of the calls is or holds a collective. */
  static boolean isOrdered(BoundCall[] calls) {
    for (BoundCall bound : calls) {
      if (bound.call.isOrdered()) {
        return true;
      }
    }
    return false;
  }

  private void addAll(BoundCall[] some, boolean inTurn, Members members, Matcher matcher) {
    for (BoundCall bound : some) {
      Call call = bound.call;
      Object order = inTurn ? members : call.kind() == Kind.RECV ? matcher : null;
      add(call, bound.input, new Claims.Access(false, members, order));
      add(call, bound.output, new Claims.Access(call.writes(members.rank()), members, order));
      for (BoundCall[] part : bound.parts) {
        addAll(part, inTurn || isOrdered(part), members, matcher);
      }
    }
  }

  private void add(Call call, @Nullable Operand operand, Claims.Access access) {
    if (operand != null) {
      needs.add(new Need(operand, operand.claim(access), call));
    }
  }

  void checkOpen() {
    for (int index = 0; index < needs.size(); index++) {
      needs.get(index).operand.checkOpen();
    }
  }

  /** Describes how a call would race with an unfinished one, if any would. */
  @Nullable String findRace() {
    for (int index = 0; index < needs.size(); index++) {
      Need need = needs.get(index);
      Claims.Access rival = need.operand.findRival(need.claim);
      if (rival != null) {
        return "%s shares a tensor with an unfinished call of %s, and one of them writes it"
            .formatted(Fingerprint.describe(need.call), rival.group());
      }
    }
    return null;
  }

  /** Returns null unless a GPU may still be using the caller's memory, as after a failure. */
  @Nullable BooleanSupplier fence() {
    return needs.stream()
        .map(need -> need.operand.fence())
        .filter(Objects::nonNull)
        .findAny()
        .orElse(null);
  }

  void hold(Object holder) {
    for (int index = 0; index < needs.size(); index++) {
      Need need = needs.get(index);
      need.operand.hold(holder, need.claim);
    }
  }

  void drop(Object holder) {
    for (int index = 0; index < needs.size(); index++) {
      Need need = needs.get(index);
      need.operand.drop(holder, need.claim);
    }
  }
}
