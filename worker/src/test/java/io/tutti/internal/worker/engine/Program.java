package io.tutti.internal.worker.engine;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.engine.Exercise.Routine;
import io.tutti.internal.worker.kernel.Pattern;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.schedule.Problem;
import io.tutti.internal.worker.schedule.Schedule;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/** A simulated group's exercises, drawn at random. */
final class Program {
  /** A group of more ranks than this has only tiny tensors. */
  private static final int FEW_RANKS = 8;

  private static final List<Kind> COLLECTIVES =
      Stream.of(Kind.values()).filter(Kind::collective).toList();
  private static final List<Kind> ONE_WAY = List.of(Kind.BROADCAST, Kind.GATHER, Kind.SCATTER);
  private static final List<DType> TYPES = List.of(DType.values());
  private static final List<ReduceOp> REDUCTIONS = List.of(ReduceOp.values());

  /** More than any link's credit. */
  private static final int FLOOD_BYTES = 2200 << 10;

  final List<Exercise> exercises = new ArrayList<>();
  final List<Problem> problems = new ArrayList<>();

  /** Whether some rank may wait for a message without knowing whose. */
  boolean receivesFromAnyRank;

  private final int size;
  private final RandomGenerator random;
  private int nextTag;

  Program(int size, int length, RandomGenerator random) {
    this.size = size;
    this.random = random;
    while (exercises.size() < length) {
      Exercise exercise = exercise();
      exercises.add(random.nextInt(8) == 0 ? delay(anyRank()).then(exercise) : exercise);
    }
  }

  private Exercise exercise() {
    int roll = random.nextInt(size > FEW_RANKS ? 980 : 1000);
    if (roll < 600) {
      return Exercise.of(1, List.of(routine()));
    } else if (roll < 780) {
      List<Routine> routines = Stream.generate(this::routine).limit(random.nextInt(1, 4)).toList();
      return Exercise.of(random.nextInt(1, 5), routines);
    } else if (roll < 820) {
      return new Vigil(anyRank(), anyRank(), nextTag++, type(), count(DType.INT64, 1), random);
    } else if (roll < 980) {
      DType type = type();
      List<Integer> senders = Stream.generate(this::anyRank).limit(random.nextInt(1, 4)).toList();
      return burst(senders, anyRank(), random.nextInt(1, 8), type, count(type, 4));
    }
    return flood();
  }

  /** Runs one rank out of credit with another, which is late. */
  private Exercise flood() {
    int early = anyRank();
    int late = otherThan(early);
    DType type = type();
    int bytes = random.nextInt(8) == 0 ? 8 : random.nextInt(8 << 10, 12 << 10);
    int count = bytes / type.bytes();
    int times = FLOOD_BYTES / (bytes + 256);
    Exercise flood =
        switch (random.nextInt(6)) {
          case 0 -> {
            int messages = FLOOD_BYTES / Schedule.BUFFERED_SEND_BYTES;
            int least = Schedule.BUFFERED_SEND_BYTES / type.bytes() - messages;
            yield burst(List.of(early), late, messages, type, least);
          }
          case 1 -> Exercise.of(times, List.of(message(early, late, type, count)));
          default -> {
            Kind kind = pick(ONE_WAY);
            int root = kind == Kind.GATHER ? late : early;
            yield Exercise.of(times, List.of(collective(kind, root, type, count)));
          }
        };
    return delay(late).then(flood);
  }

  /** Mostly long enough for the others to ask after it. */
  private Exercise delay(int rank) {
    return Exercise.solo(rank, new Exercise.Dawdle(Duration.ofMillis(random.nextInt(50, 900))));
  }

  private Exercise burst(List<Integer> senders, int receiver, int messages, DType type, int count) {
    var burst = new MessageBurst(senders, receiver, messages, type, count, nextTag, random);
    nextTag += MessageBurst.TAGS;
    receivesFromAnyRank |= burst.receivesFromAnyRank();
    return burst;
  }

  private Routine routine() {
    DType type = type();
    int roll = random.nextInt(19);
    if (roll == 18) {
      return shift(type, count(type, 2));
    } else if (roll >= 16) {
      return sideBySide();
    } else if (roll == 0) {
      return local(type, count(type, 1));
    } else if (roll < 3) {
      int from = anyRank();
      return message(from, otherThan(from), type, count(type, 1));
    } else if (roll < 6) {
      return collective(Kind.ALL_REDUCE, 0, type, count(type, 1));
    }
    Kind kind = pick(COLLECTIVES);
    boolean whole =
        List.of(Kind.BROADCAST, Kind.REDUCE, Kind.ALL_REDUCE, Kind.SCAN, Kind.EXCLUSIVE_SCAN)
            .contains(kind);
    return collective(kind, anyRank(), type, count(type, whole ? 1 : size));
  }

  private Routine collective(Kind kind, int root, DType type, int count) {
    var routine = new CollectiveRoutine(kind, size, root, type, reduction(type), count, random);
    problems.add(routine.problem());
    return routine;
  }

  private Routine message(int from, int to, DType type, int count) {
    int tag = nextTag++;
    byte[] payload = Pattern.random(type, random).bytes(0, count);
    return (submission, rank) -> {
      // In a list, a send to oneself may wait for ever for the receive behind it.
      if (rank == from && rank != to) {
        submission.calls.add(Ensemble.send(submission.input(type, payload), to, tag));
      } else if (rank == to && rank != from) {
        Span target = submission.output(type, new byte[payload.length], payload);
        submission.calls.add(Ensemble.recv(target, from, tag));
      }
    };
  }

  /** Has every rank send to a later one, round a ring or else along a line. */
  private Routine shift(DType type, int count) {
    int tag = nextTag++;
    int distance = anyRank();
    boolean ring = random.nextBoolean();
    Pattern data = Pattern.random(type, random);
    return (submission, rank) -> {
      int to = ring || rank + distance < size ? (rank + distance) % size : Call.NO_RANK;
      int from = ring || rank >= distance ? (rank - distance + size) % size : Call.NO_RANK;
      Span in = to == Call.NO_RANK ? null : submission.input(type, data.bytes(rank, count));
      Span out =
          from == Call.NO_RANK
              ? null
              : submission.output(type, new byte[count * type.bytes()], data.bytes(from, count));
      submission.calls.add(Call.sendRecv(in, to, out, from, tag));
    };
  }

  /** Parts of one or two routines, which may have parts themselves. */
  private Routine sideBySide() {
    boolean messagesOnly = random.nextInt(3) == 0;
    List<List<Routine>> parts = new ArrayList<>();
    for (int part = random.nextInt(5); part > 0; part--) {
      DType type = type();
      parts.add(
          messagesOnly
              ? List.of(shift(type, count(type, 2)))
              : Stream.generate(this::routine).limit(random.nextInt(1, 3)).toList());
    }
    return (submission, rank) -> {
      List<List<Call>> calls = new ArrayList<>();
      for (List<Routine> part : parts) {
        int first = submission.calls.size();
        part.forEach(routine -> routine.addTo(submission, rank));
        List<Call> added = submission.calls.subList(first, submission.calls.size());
        calls.add(List.copyOf(added));
        added.clear();
      }
      submission.calls.add(Call.all(calls));
    };
  }

  private Routine local(DType type, int count) {
    int actor = anyRank();
    Kind kind = pick(List.of(Kind.COPY, Kind.COMBINE, Kind.CONVERT));
    ReduceOp drawn = reduction(type);
    ReduceOp op = kind != Kind.COMBINE ? null : drawn == ReduceOp.AVG ? ReduceOp.SUM : drawn;
    int divisor = kind != Kind.CONVERT ? 0 : type == DType.BOOL ? 1 : random.nextInt(1, 4);
    DType to = kind == Kind.CONVERT ? widened(type) : type;
    Pattern source = Pattern.random(type, random);
    Pattern target = Pattern.random(to, random);
    return (submission, rank) -> {
      if (rank == actor) {
        Pattern result = op != null ? target : divisor > 0 ? source.convert(to, divisor) : source;
        for (int run = 0; op != null && run < submission.times; run++) {
          result = Pattern.fold(op, List.of(result, source));
        }
        Span in = submission.input(type, source.bytes(0, count));
        Span out = submission.output(to, target.bytes(0, count), result.bytes(0, count));
        submission.calls.add(new Call(kind, in, out, op, 0, divisor));
      }
    };
  }

  private static DType widened(DType type) {
    if (CallChecks.isHalf(type)) {
      return DType.FLOAT32;
    }
    return CallChecks.isFloat(type) || type == DType.BOOL ? type : DType.INT64;
  }

  /** Adds, at any place, an allreduce that one rank calls in some other way. */
  void addDispute(int dissenter) {
    int count = pick(size > FEW_RANKS ? List.of(0, 1) : List.of(0, 1, 5000));
    int way = random.nextInt(5);
    Kind kind = way == 0 ? Kind.BARRIER : way == 1 ? Kind.BROADCAST : Kind.ALL_REDUCE;
    DType type = way == 2 ? DType.FLOAT32 : DType.INT32;
    ReduceOp op = way == 3 ? ReduceOp.MAX : ReduceOp.SUM;
    int root = anyRank();
    Routine odd =
        new CollectiveRoutine(kind, size, root, type, op, way == 4 ? count + 1 : count, random);
    Routine agreed =
        new CollectiveRoutine(Kind.ALL_REDUCE, size, 0, DType.INT32, ReduceOp.SUM, count, random);
    Routine disputed =
        (submission, rank) -> {
          (rank == dissenter ? odd : agreed).addTo(submission, rank);
          // Only a broadcast's root hears from nobody.
          submission.mustFail = !(kind == Kind.BROADCAST && rank == dissenter && rank == root);
        };
    insert(Exercise.of(1, List.of(disputed)));
  }

  /** Adds an exercise at any place. */
  void insert(Exercise exercise) {
    exercises.add(random.nextInt(exercises.size() + 1), exercise);
  }

  /** Has an action run just after a rank has started any exercise's calls. */
  void addCue(int rank, Runnable action) {
    int index = random.nextInt(exercises.size());
    exercises.set(index, exercises.get(index).then(Exercise.solo(rank, new Exercise.Cue(action))));
  }

  /** Has an action run just after a rank has made an offer that the others are waiting for. */
  void addCueAfterOffer(int rank, Medium medium, Runnable action) {
    int count = medium.inlineBytes() / Long.BYTES + 8;
    // Over TCP, a broadcast may go in pieces that are too short for offers.
    Routine offer =
        medium == Medium.TCP
            ? message(rank, otherThan(rank), DType.INT64, count)
            : collective(Kind.BROADCAST, rank, DType.INT64, count);
    Exercise cue = Exercise.solo(rank, new Exercise.Cue(action));
    insert(delay(rank).then(Exercise.of(1, List.of(offer))).then(cue));
  }

  /** Draws from both sides of each size at which data takes another path, the long ones seldom. */
  private int count(DType type, int blocks) {
    int roll = random.nextInt(size > FEW_RANKS ? 300 : 1000);
    int bytes;
    if (roll < 50) {
      bytes = 0;
    } else if (roll < 300) {
      bytes = random.nextInt(8, 64);
    } else if (roll < 580) {
      bytes = random.nextInt(64, 2 << 10);
    } else if (roll < 750) {
      bytes = random.nextInt(2 << 10, 12 << 10);
    } else if (roll < 920) {
      bytes = random.nextInt(12 << 10, 20 << 10);
    } else if (roll < 985) {
      bytes = random.nextInt(32 << 10, 160 << 10) / blocks;
    } else if (roll < 998) {
      bytes = random.nextInt(256 << 10, 640 << 10) / blocks;
    } else {
      bytes = random.nextInt(1 << 20, 3 << 19) / blocks;
    }
    return bytes / type.bytes();
  }

  /** Floats are commonest, since only they show the order of a fold. */
  private DType type() {
    return random.nextBoolean() ? DType.FLOAT32 : pick(TYPES);
  }

  private ReduceOp reduction(DType type) {
    ReduceOp op = pick(REDUCTIONS);
    return random.nextBoolean() && Pattern.canFold(type, op) ? op : ReduceOp.SUM;
  }

  private int anyRank() {
    return random.nextInt(size);
  }

  /** Returns the same rank only if there is no other. */
  private int otherThan(int rank) {
    return (rank + 1 + random.nextInt(Math.max(1, size - 1))) % size;
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
