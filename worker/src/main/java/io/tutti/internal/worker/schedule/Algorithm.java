package io.tutti.internal.worker.schedule;

import io.tutti.internal.spi.Kind;
import java.util.function.Consumer;

/**
 * The ways to run each collective.
 *
 * <p>Each has a class of its own, which states its restrictions and its cost for S bytes on P
 * ranks. Logarithms there are to base 2, rounded up. Of two that cost the same, the earlier is
 * chosen.
 */
public enum Algorithm {
  BARRIER_DIRECT(Kind.BARRIER, "direct", BarrierDirect::write),
  BARRIER_DISSEMINATION(Kind.BARRIER, "dissemination", BarrierDissemination::write),
  BARRIER_BY_HOST(Kind.BARRIER, "by-host", BarrierByHost::write),
  BROADCAST_DIRECT(Kind.BROADCAST, "direct", BroadcastDirect::write),
  BROADCAST_TREE(Kind.BROADCAST, "tree", BroadcastTree::write),
  BROADCAST_SCATTER_ALL_GATHER(
      Kind.BROADCAST, "scatter-allgather", BroadcastScatterAllGather::write),
  BROADCAST_RELAY(Kind.BROADCAST, "relay", BroadcastRelay::write),
  REDUCE_DIRECT(Kind.REDUCE, "direct", ReduceDirect::write),
  REDUCE_TREE(Kind.REDUCE, "tree", ReduceTree::write),
  REDUCE_SHARED(Kind.REDUCE, "shared", ReduceShared::write),
  REDUCE_CHAIN(Kind.REDUCE, "chain", ReduceChain::writeReduce),
  ALL_REDUCE_EXCHANGE(Kind.ALL_REDUCE, "exchange", AllReduceExchange::write),
  ALL_REDUCE_TREE(Kind.ALL_REDUCE, "tree", AllReduceTree::write),
  ALL_REDUCE_SCATTER_GATHER(Kind.ALL_REDUCE, "scatter-gather", AllReduceScatterGather::write),
  ALL_REDUCE_CHAIN(Kind.ALL_REDUCE, "chain", AllReduceChain::write),
  GATHER_DIRECT(Kind.GATHER, "direct", GatherDirect::write),
  GATHER_TREE(Kind.GATHER, "tree", GatherTree::write),
  SCATTER_DIRECT(Kind.SCATTER, "direct", ScatterDirect::write),
  SCATTER_TREE(Kind.SCATTER, "tree", ScatterTree::write),
  ALL_GATHER_DIRECT(Kind.ALL_GATHER, "direct", AllGatherDirect::write),
  ALL_GATHER_BRUCK(Kind.ALL_GATHER, "bruck", AllGatherBruck::write),
  ALL_GATHER_BY_HOST(Kind.ALL_GATHER, "by-host", AllGatherByHost::write),
  REDUCE_SCATTER_DIRECT(Kind.REDUCE_SCATTER, "direct", ReduceScatterDirect::write),
  REDUCE_SCATTER_CHAIN(Kind.REDUCE_SCATTER, "chain", ReduceChain::writeReduceScatter),
  REDUCE_SCATTER_BANDS(Kind.REDUCE_SCATTER, "bands", ReduceScatterBands::write),
  ALL_TO_ALL_DIRECT(Kind.ALL_TO_ALL, "direct", AllToAllDirect::write),
  ALL_TO_ALL_BANDS(Kind.ALL_TO_ALL, "bands", AllToAllBands::write),
  SCAN_DIRECT(Kind.SCAN, "direct", ScanDirect::write),
  SCAN_CHAIN(Kind.SCAN, "chain", ScanChain::write),
  EXCLUSIVE_SCAN_DIRECT(Kind.EXCLUSIVE_SCAN, "direct", ScanDirect::write),
  EXCLUSIVE_SCAN_CHAIN(Kind.EXCLUSIVE_SCAN, "chain", ScanChain::write);

  /** The most scratch that an algorithm may need, even if it is forced. */
  private static final long MAX_SCRATCH_BYTES = 256 << 20;

  private final Kind kind;
  private final String label;

  @SuppressWarnings("ImmutableEnumChecker") // Each is a static method.
  private final Consumer<Builder> writer;

  Algorithm(Kind kind, String label, Consumer<Builder> writer) {
    this.kind = kind;
    this.label = label;
    this.writer = writer;
  }

  /** Returns the collective that it runs. */
  public Kind kind() {
    return kind;
  }

  /** Returns its name among the algorithms of its collective. */
  public String label() {
    return label;
  }

  /** Returns whether it can run a problem. Every rank of a collective gets the same answer. */
  public boolean supports(Problem problem) {
    return problem.kind() == kind
        && switch (this) {
          case REDUCE_TREE, ALL_REDUCE_TREE, GATHER_TREE, SCATTER_TREE, ALL_GATHER_BRUCK ->
              hasScratchFor(problem, problem.size());
          case REDUCE_SCATTER_BANDS -> hasScratchFor(problem, Bands.of(problem.size()).widest());
          case ALL_TO_ALL_BANDS ->
              hasScratchFor(problem, AllToAllBands.scratchBlocks(problem.size()));
          case ALL_REDUCE_EXCHANGE -> problem.bytes() <= MAX_SCRATCH_BYTES || problem.size() == 1;
          case REDUCE_SHARED -> problem.size() > 1;
          case REDUCE_CHAIN, ALL_REDUCE_CHAIN, REDUCE_SCATTER_CHAIN ->
              problem.partial().elementBytes() > 0;
          case SCAN_CHAIN, EXCLUSIVE_SCAN_CHAIN -> !problem.partial().needsFinish();
          default -> true;
        };
  }

  private static boolean hasScratchFor(Problem problem, long blocks) {
    return problem.isEven() && problem.bytes() <= MAX_SCRATCH_BYTES / blocks;
  }

  /** Returns one rank's part in a problem that this algorithm {@linkplain #supports supports}. */
  public Schedule schedule(Problem problem, Placement where) {
    return schedule(problem, where, where.oneHost() ? Pieces.CACHED_BYTES : Pieces.STREAMED_BYTES);
  }

  /** As {@link #schedule}, for tensors that are all on one host's GPUs. */
  public Schedule scheduleOnGpus(Problem problem, Placement where) {
    return schedule(problem, where, Pieces.GPU_BYTES);
  }

  private Schedule schedule(Problem problem, Placement where, long pieceBytes) {
    if (!supports(problem)) {
      throw new IllegalArgumentException(this + " cannot run " + problem);
    }
    Builder builder = new Builder(problem, where, pieceBytes);
    writer.accept(builder);
    return builder.build();
  }
}
