package io.tutti.internal.worker.operation;

import static java.util.stream.Collectors.toSet;

import com.google.common.cache.CacheBuilder;
import com.google.common.cache.CacheLoader;
import com.google.common.cache.LoadingCache;
import io.tutti.internal.worker.group.Fingerprint;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.schedule.Schedule;
import io.tutti.internal.worker.schedule.Schedule.Action;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Source;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A collective's fingerprint and schedule, in arrays, which are quicker to walk than lists. */
public final class CompiledSchedule {
  /** A range that a peer has read in place is slow to overwrite, so more of it is copied. */
  private static final int OVERWRITTEN_INLINE_BYTES = 32 << 10;

  /** Every pair of ranks has its own trays, which beyond this take too much memory and cache. */
  private static final int MOST_TRAY_RANKS = 8;

  /** A short call holds the lock throughout, so it has few messages. */
  private static final int MOST_SHORT_MESSAGES = 128;

  /** Rounds that involve no peer. They can be long, and a worker's ranks have the same ones. */
  private static final LoadingCache<Schedule.Round, Round> LOCAL_ROUNDS =
      CacheBuilder.newBuilder()
          .weakValues()
          .build(CacheLoader.from(round -> new Round(round, List.of(), List.of(), Set.of())));

  final Fingerprint fingerprint;

  // The same, one load nearer.
  final long signature;
  final long extent;

  final long scratchBytes;
  final Round[] rounds;

  /** Up to this size an offer travels with its header, whatever the medium. */
  final int inlineBytes;

  /** Whether some offer outlasts its round. Its reader may then return no credit until later. */
  final boolean lingers;

  /** Whether every message travels with its header, and no scratch or partial is needed. */
  final boolean small;

  /** A small one's rounds, for the short path to lay out. */
  final List<Schedule.Round> planned;

  /** What runs in its place if a {@link DevicePoll} is unanimous. Null if none is held. */
  final @Nullable CompiledSchedule onGpus;

  CompiledSchedule(
      Fingerprint fingerprint, Schedule schedule, int ranks, @Nullable CompiledSchedule onGpus) {
    this.onGpus = onGpus;
    this.fingerprint = fingerprint;
    signature = fingerprint.signature();
    extent = fingerprint.extent();
    scratchBytes = schedule.scratchBytes();
    List<Schedule.Round> all = schedule.rounds();
    // Peers read in place what this rank only reads, and get on trays what it writes.
    Set<Range> forTrays = ranks <= MOST_TRAY_RANKS ? targets(all) : Set.of();
    rounds = new Round[all.size()];
    for (int index = 0; index < rounds.length; index++) {
      List<Offer> before = index == 0 ? List.of() : all.get(index - 1).offers();
      List<Offer> after = index + 1 == rounds.length ? List.of() : all.get(index + 1).offers();
      rounds[index] =
          before.isEmpty() && isLocal(all.get(index))
              ? LOCAL_ROUNDS.getUnchecked(all.get(index))
              : new Round(all.get(index), before, after, forTrays);
    }
    lingers =
        all.stream().flatMap(round -> round.offers().stream()).anyMatch(it -> it.lingers() > 0);
    long longest = all.stream().mapToLong(CompiledSchedule::longestRange).max().orElse(0);
    // By the longest piece, since copying some and offering others is slower than either.
    boolean copies = longest <= OVERWRITTEN_INLINE_BYTES && overwritesOffers(rounds);
    inlineBytes = copies ? OVERWRITTEN_INLINE_BYTES : Schedule.SNAPSHOT_BYTES;
    small =
        scratchBytes == 0
            && onGpus == null
            && all.stream()
                .flatMap(round -> round.takes().stream())
                .allMatch(CompiledSchedule::isPlain)
            && (copies || longest <= Medium.SHARED_MEMORY.inlineBytes())
            && all.stream().mapToLong(CompiledSchedule::messages).sum() <= MOST_SHORT_MESSAGES;
    planned = small ? all : List.of();
  }

  private static boolean isLocal(Schedule.Round round) {
    return round.offers().isEmpty()
        && round.takes().stream()
            .allMatch(take -> take.sources().stream().noneMatch(From.class::isInstance));
  }

  private static boolean isPlain(Schedule.Take take) {
    return take.action() == Action.COPY || take.action() == Action.FOLD;
  }

  private static int messages(Schedule.Round round) {
    return round.offers().size() + round.takes().stream().mapToInt(it -> it.sources().size()).sum();
  }

  private static long longestRange(Schedule.Round round) {
    return Stream.concat(
            round.offers().stream().map(Offer::range),
            round.takes().stream().map(Schedule.Take::target))
        .mapToLong(Range::bytes)
        .max()
        .orElse(0);
  }

  private static Set<Range> targets(List<Schedule.Round> rounds) {
    return rounds.stream()
        .flatMap(round -> round.takes().stream())
        .map(Schedule.Take::target)
        .collect(toSet());
  }

  private static boolean overwritesOffers(Round[] rounds) {
    return Stream.of(rounds)
        .flatMap(round -> Stream.of(round.takes))
        .anyMatch(take -> take.targetWasOffered);
  }

  static final class Round {
    final Offer[] offers;
    final Take[] takes;

    /** For each offer, whether the call also writes it, in a group small enough for trays. */
    final boolean[] rewritten;

    Round(Schedule.Round round, List<Offer> before, List<Offer> after, Set<Range> forTrays) {
      offers = round.offers().toArray(Offer[]::new);
      rewritten = new boolean[offers.length];
      for (int index = 0; index < offers.length; index++) {
        rewritten[index] = forTrays.contains(offers[index].range());
      }
      Set<Range> offered = before.stream().map(Offer::range).collect(toSet());
      Set<Offer> answers =
          after.stream().filter(offer -> forTrays.contains(offer.range())).collect(toSet());
      takes =
          round.takes().stream().map(take -> new Take(take, offered, answers)).toArray(Take[]::new);
    }
  }

  static final class Take {
    final Range target;
    final Source[] sources;
    final Action action;

    /** Whether the round before offers the target to a peer. */
    final boolean targetWasOffered;

    /**
     * Whether it folds peers' offers, and the next round sends each of them the result on a tray.
     */
    final boolean resultGoesBack;

    Take(Schedule.Take take, Set<Range> offeredBefore, Set<Offer> answers) {
      target = take.target();
      sources = take.sources().toArray(Source[]::new);
      action = take.action();
      targetWasOffered = offeredBefore.contains(target);
      resultGoesBack = action == Action.FOLD && answersEverySender(answers);
    }

    private boolean answersEverySender(Set<Offer> answers) {
      boolean hasSender = false;
      for (Source source : sources) {
        if (source instanceof From(int peer)) {
          if (!answers.contains(new Offer(peer, target, 0))) {
            return false;
          }
          hasSender = true;
        }
      }
      return hasSender;
    }
  }
}
