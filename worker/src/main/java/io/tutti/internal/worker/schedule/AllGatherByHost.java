package io.tutti.internal.worker.schedule;

import static io.tutti.internal.worker.schedule.Timeline.HOP_STEPS;

import com.google.common.primitives.ImmutableIntArray;
import io.tutti.internal.worker.schedule.Schedule.Action;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Timeline.Phase;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Each rank sends its block to one rank of every other host, which spreads it there. In a step, a
 * host hears from one other. Where that has more ranks, they take turns.
 *
 * <p>Restrictions: none. Cost: 2 hops; a card receives every other host's blocks once, and sends
 * its own once to each.
 */
final class AllGatherByHost {
  private static final long PIECE_BYTES = Slabs.MOST_PIECE_BYTES;

  private final Builder builder;
  private final Placement where;
  private final Timeline timeline = new Timeline();
  private final int host;
  private final ImmutableIntArray here;
  private final int turns;

  private AllGatherByHost(Builder builder) {
    this.builder = builder;
    where = builder.where();
    host = where.hostOf(builder.rank());
    here = where.ranksOn(host);
    turns = turns(where);
  }

  static int turns(Placement where) {
    return Math.ceilDiv(where.mostOnAHost(), where.fewestOnAHost());
  }

  static void write(Builder builder) {
    new AllGatherByHost(builder).write();
  }

  private void write() {
    long longest =
        IntStream.range(0, builder.size())
            .mapToLong(rank -> builder.outBlock(rank).bytes())
            .max()
            .orElseThrow();
    long step = 0;
    for (long offset = 0; offset < Math.max(1, longest); offset += PIECE_BYTES) {
      // The host's own blocks are spread while the first from elsewhere are under way.
      spreadFrom(host, step, offset);
      for (int distance = 1; distance < where.hosts(); distance++) {
        sendTo((host + distance) % where.hosts(), step, offset);
        spreadFrom(Math.floorMod(host - distance, where.hosts()), step + HOP_STEPS, offset);
        step += turns;
      }
      step += turns;
    }
    Range own = builder.outBlock(builder.rank());
    timeline.take(0, Phase.FINISH, Action.COPY, own, List.of(builder.wholeIn()));
    timeline.writeTo(builder);
  }

  private void sendTo(int other, long step, long offset) {
    int place = here.indexOf(builder.rank());
    ImmutableIntArray there = where.ranksOn(other);
    if (reaches(builder.wholeIn(), offset)) {
      Range piece = piece(builder.wholeIn(), offset);
      timeline.send(step + place / there.length(), there.get(place % there.length()), piece);
    }
  }

  private void spreadFrom(int other, long firstStep, long offset) {
    ImmutableIntArray there = where.ranksOn(other);
    for (int place = 0; place < there.length(); place++) {
      Range block = builder.outBlock(there.get(place));
      if (reaches(block, offset)) {
        long step = firstStep + place / here.length();
        spread(step, there.get(place), here.get(place % here.length()), offset);
      }
    }
  }

  private void spread(long step, int owner, int carrier, long offset) {
    Range piece = piece(builder.outBlock(owner), offset);
    // A carrier has one offer to a neighbour in a round, so its own block takes another phase.
    Phase phase = owner == carrier ? Phase.TAKE_IN : Phase.PASS_ON;
    if (builder.rank() != carrier) {
      timeline.receive(step + HOP_STEPS, phase, piece, carrier);
    } else if (owner == carrier) {
      Range own = piece(builder.wholeIn(), offset);
      builder.neighbours().forEach(peer -> timeline.offer(step, phase, peer, own));
    } else {
      timeline.receive(step, Phase.TAKE_IN, piece, owner);
      builder.neighbours().forEach(peer -> timeline.offer(step, phase, peer, piece));
    }
  }

  /** An empty block travels too, so that its rank's call is checked. */
  private static boolean reaches(Range block, long offset) {
    return offset == 0 || offset < block.bytes();
  }

  private static Range piece(Range block, long offset) {
    long bytes = Math.min(PIECE_BYTES, block.bytes() - offset);
    return new Range(block.space(), block.offset() + offset, bytes);
  }
}
