package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Space;
import java.util.ArrayList;
import java.util.List;

/**
 * One rank's place in a binomial tree, and the three ways in which data moves along it.
 *
 * <p>The tree comes from halving the ranks again and again, so whatever the root, a subtree is a
 * run of consecutive ranks, and its blocks travel as one range.
 */
final class Tree {
  /** The ranks from {@code first} on, which {@code leader} speaks for. */
  private record Subtree(int leader, int first, int count) {}

  private final Builder builder;
  private final List<Subtree> children = new ArrayList<>();
  private final Subtree own;
  private final int parent;

  Tree(Builder builder) {
    this.builder = builder;
    int rank = builder.rank();
    Subtree current = new Subtree(builder.root(), 0, builder.size());
    Subtree own = current;
    int parent = rank;
    while (current.count > 1) {
      int middle = middle(current, builder.where());
      int lowerCount = middle - current.first;
      boolean ledFromLower = current.leader < middle;
      Subtree lower =
          new Subtree(ledFromLower ? current.leader : current.first, current.first, lowerCount);
      Subtree upper =
          new Subtree(ledFromLower ? middle : current.leader, middle, current.count - lowerCount);
      Subtree handedOver = ledFromLower ? upper : lower;
      if (rank == current.leader) {
        children.add(handedOver);
      } else if (rank == handedOver.leader) {
        parent = current.leader;
        own = handedOver;
      }
      current = rank < middle ? lower : upper;
    }
    this.own = own;
    this.parent = parent;
  }

  /** Halves the runs while there are several, so that each is entered from another host once. */
  private static int middle(Subtree subtree, Placement where) {
    int firstRun = where.runOf(subtree.first);
    int runs = where.runOf(subtree.first + subtree.count - 1) - firstRun + 1;
    return runs > 1
        ? where.startOf(firstRun + (runs + 1) / 2)
        : subtree.first + (subtree.count + 1) / 2;
  }

  /** Copies the root's range to every rank. */
  void broadcast(Range range) {
    if (!builder.isRoot()) {
      builder.receive(range, parent);
      builder.endRound();
    }
    children.forEach(child -> builder.offer(child.leader, range));
    builder.endRound();
  }

  /** Collects every rank's block, in rank order, at the start of the root's {@code rootSpace}. */
  void gather(Range block, Space rootSpace) {
    if (isLeaf()) {
      builder.offer(parent, block);
    } else {
      builder.copy(ownBlock(rootSpace), block);
      children.forEach(child -> builder.receive(blocksOf(child, rootSpace), child.leader));
      builder.endRound();
      if (!builder.isRoot()) {
        builder.offer(parent, blocksOf(own, rootSpace));
      }
    }
    builder.endRound();
  }

  /** Hands out the blocks of the root's input, each into its rank's {@code block}. */
  void scatter(Range block) {
    if (isLeaf()) {
      builder.receive(block, parent);
    } else {
      if (!builder.isRoot()) {
        builder.receive(blocksOf(own, Space.IN), parent);
        builder.endRound();
      }
      children.forEach(child -> builder.offer(child.leader, blocksOf(child, Space.IN)));
      builder.copy(block, ownBlock(Space.IN));
    }
    builder.endRound();
  }

  private boolean isLeaf() {
    return children.isEmpty() && !builder.isRoot();
  }

  private Range ownBlock(Space rootSpace) {
    return blocksOf(new Subtree(builder.rank(), builder.rank(), 1), rootSpace);
  }

  /** Returns where this rank keeps a subtree's blocks: in scratch, unless it is the root. */
  private Range blocksOf(Subtree subtree, Space rootSpace) {
    Space space = builder.isRoot() ? rootSpace : Space.SCRATCH;
    return builder.blocks(space, subtree.first - own.first, subtree.count);
  }
}
