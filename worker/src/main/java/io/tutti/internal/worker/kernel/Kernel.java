package io.tutti.internal.worker.kernel;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A recipe at any length and in any memory: blocks in a loop that the compiler vectorises, and a
 * few elements in its scalar twin. Not thread-safe.
 */
final class Kernel {
  /** A loop that the compiler has seen run only briefly is not vectorised. */
  private static final int LEAST_BLOCK = 64;

  /** A block's length is a multiple of this, so that narrow elements fill whole words. */
  private static final int BLOCK_UNIT = Integer.BYTES;

  private final Recipe recipe;
  private final Scratch scratch;
  private final int mostBlock;
  private @Nullable Variant newest;

  /** The loops for one of the few shapes that a kernel meets. */
  private static final class Variant {
    final Shape shape;
    final Loop scalar;
    final @Nullable Variant older;
    @Nullable Loop blocks;

    Variant(Shape shape, Loop scalar, @Nullable Variant older) {
      this.shape = shape;
      this.scalar = scalar;
      this.older = older;
    }
  }

  Kernel(Recipe recipe, Scratch scratch) {
    this.recipe = recipe;
    this.scratch = scratch;
    mostBlock = Scratch.BYTES / recipe.widestBytes();
  }

  void run(
      MemorySegment targetBase,
      long target,
      MemorySegment leftBase,
      long left,
      MemorySegment rightBase,
      long right,
      long count,
      int divisor) {
    Variant variant = find(targetBase, target, leftBase, left, rightBase, right);
    if (count < LEAST_BLOCK) {
      variant.scalar.run(
          targetBase, target, leftBase, left, rightBase, right, (int) count, divisor, scratch);
    } else {
      runBlocks(variant, targetBase, target, leftBase, left, rightBase, right, count, divisor);
    }
  }

  /** Returns a fold of two sources. */
  Fold prepare(
      MemorySegment targetBase,
      long target,
      MemorySegment leftBase,
      long left,
      MemorySegment rightBase,
      long right,
      int count) {
    Variant variant = find(targetBase, target, leftBase, left, rightBase, right);
    if (count > mostBlock || (count >= LEAST_BLOCK && count % BLOCK_UNIT != 0)) {
      return at ->
          runBlocks(variant, targetBase, target, leftBase, at[0], rightBase, at[1], count, 2);
    }
    Loop loop = count < LEAST_BLOCK ? variant.scalar : blocks(variant);
    return at -> loop.run(targetBase, target, leftBase, at[0], rightBase, at[1], count, 2, scratch);
  }

  private void runBlocks(
      Variant variant,
      MemorySegment targetBase,
      long target,
      MemorySegment leftBase,
      long left,
      MemorySegment rightBase,
      long right,
      long count,
      int divisor) {
    Loop blocks = blocks(variant);
    for (long done = 0; done < count; ) {
      int rest = (int) Math.min(count - done, mostBlock);
      int length = rest < LEAST_BLOCK ? rest : rest & -BLOCK_UNIT;
      Loop loop = rest < LEAST_BLOCK ? variant.scalar : blocks;
      loop.run(
          targetBase,
          target + done * recipe.target().bytes(),
          leftBase,
          left + done * recipe.left().bytes(),
          rightBase,
          right + done * recipe.right().bytes(),
          length,
          divisor,
          scratch);
      done += length;
    }
  }

  private Loop blocks(Variant variant) {
    if (variant.blocks == null) {
      variant.blocks = Loop.of(blockTemplate(), recipe, variant.shape);
    }
    return variant.blocks;
  }

  private Class<? extends Loop> blockTemplate() {
    if (recipe.crossesFloats()) {
      return ScalarLoop.class;
    } else if (recipe.onHalves()) {
      return HalfLoop.class;
    } else if (recipe.onFloats()) {
      return FloatLoop.class;
    }
    // What is left is an average of integers, and processors cannot divide such lanes.
    return recipe.hasOneType() && !recipe.divides() ? IntegerLoop.class : ScalarLoop.class;
  }

  // A base has one segment, and a miss would only choose a slower loop.
  @SuppressWarnings({"ReferenceEquality", "MemorySegmentReferenceEquality"})
  private Variant find(
      MemorySegment target,
      long targetAt,
      MemorySegment left,
      long leftAt,
      MemorySegment right,
      long rightAt) {
    boolean leftIsTarget = leftAt == targetAt && left == target;
    boolean rightIsTarget = rightAt == targetAt && right == target;
    for (Variant variant = newest; variant != null; variant = variant.older) {
      Shape shape = variant.shape;
      if (shape.leftIsTarget() == leftIsTarget
          && shape.rightIsTarget() == rightIsTarget
          && shape.target() == target.getClass()
          && shape.left() == left.getClass()
          && shape.right() == right.getClass()) {
        return variant;
      }
    }
    return add(
        new Shape(
            target.getClass(), left.getClass(), right.getClass(), leftIsTarget, rightIsTarget));
  }

  private Variant add(Shape shape) {
    Variant variant = new Variant(shape, Loop.of(ScalarLoop.class, recipe, shape), newest);
    newest = variant;
    return variant;
  }
}
