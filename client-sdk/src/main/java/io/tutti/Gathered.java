package io.tutti;

import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.CallChecks;

/**
 * What an {@link Uneven} gather or all-to-all collected, where only the senders knew the counts.
 */
public final class Gathered implements AutoCloseable {
  private final Tensor tensor;
  private final Blocks blocks;

  Gathered(Tensor tensor, Blocks blocks) {
    this.tensor = tensor;
    this.blocks = blocks;
  }

  /** Returns all ranks' elements, end to end in rank order. */
  public Tensor tensor() {
    return tensor;
  }

  /** Returns how many elements each rank gave. */
  public long[] counts() {
    return blocks.counts();
  }

  /** Returns a view of what one rank gave. */
  public Tensor block(int rank) {
    CallChecks.checkRank("block", "rank", rank, blocks.size());
    return tensor.slice(blocks.start(rank), blocks.count(rank));
  }

  /** Closes the tensor. */
  @Override
  public void close() {
    tensor.close();
  }
}
