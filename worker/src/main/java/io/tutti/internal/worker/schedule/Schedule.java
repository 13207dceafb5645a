package io.tutti.internal.worker.schedule;

import java.util.List;

/**
 * One rank's part in a collective: rounds, which run one after the other.
 *
 * <p>A round makes its offers, and then does its takes in any order or at once. It ends when its
 * takes are done and the offers that are due have been released by their readers. Between two
 * ranks, the k-th offer meets the k-th source that names the offering rank, and their lengths are
 * equal. A round has at most one offer to each peer, and at most one source from each.
 *
 * <p>No take writes what another take of its round reads or writes, nor what is on offer, unless
 * that offer is a {@linkplain #SNAPSHOT_BYTES snapshot}. A take's target may be exactly one of its
 * own sources.
 */
public record Schedule(List<Round> rounds, long scratchBytes) {
  /**
   * An offer of up to this size is copied when it is made, and so released at once, unless some
   * offer of its schedule lingers.
   */
  public static final int SNAPSHOT_BYTES = 4096;

  /** The API promises that a send of this size normally does not wait for its receive. */
  public static final int BUFFERED_SEND_BYTES = 16 << 10;

  /** The memory that a range lies in: a call's two tensors, or the schedule's own. */
  public enum Space {
    IN,
    OUT,
    SCRATCH
  }

  /** What a take reads. */
  public sealed interface Source {}

  /** Bytes of this rank. */
  public record Range(Space space, long offset, long bytes) implements Source {}

  /** A peer's next offer to this rank. */
  public record From(int peer) implements Source {}

  /** The identity of the call's reduction, in every element. */
  public record Identity() implements Source {}

  /**
   * Lets a peer read a range, which may be empty.
   *
   * @param lingers how many rounds after its own it is due
   */
  public record Offer(int peer, Range range, int lingers) {}

  /** What a take makes of its sources. The last three serve a fold that needs a finish. */
  public enum Action {
    /** A copy of the one source. */
    COPY,
    /** The fold of the sources, in the order given. */
    FOLD,
    /** One local range, in the type of a {@link Partial}. */
    WIDEN,
    /** The fold of sources in that type, left unfinished. */
    ACCUMULATE,
    /** The result, from one local range that has accumulated every rank. */
    FINISH
  }

  /** Writes a range. */
  public record Take(Range target, List<Source> sources, Action action) {}

  /** Steps that may overlap in time. */
  public record Round(List<Offer> offers, List<Take> takes) {}
}
