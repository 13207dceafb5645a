package io.tutti.internal.worker.operation;

import java.util.Arrays;

/** A stack that boxes nothing. */
final class IntStack {
  private int[] values = new int[4];
  private int size;

  void push(int value) {
    if (size == values.length) {
      values = Arrays.copyOf(values, 2 * size);
    }
    values[size++] = value;
  }

  int pop() {
    return values[--size];
  }

  int get(int place) {
    return values[place];
  }

  /** Removes the value at a place, and moves the top there. */
  void replaceWithTop(int place) {
    values[place] = pop();
  }

  int size() {
    return size;
  }

  boolean isEmpty() {
    return size == 0;
  }
}
