package io.tutti.it.operations;

import io.tutti.Group;
import io.tutti.Tutti;

/** A rank that throws, inside try-with-resources or with its group still open. */
public final class ThrowingProgram {
  private ThrowingProgram() {}

  public static void main(String[] arguments) {
    Group world = Tutti.init();
    try (Group _ = arguments[0].equals("closing") ? world : null) {
      world.barrier();
      throw new IllegalStateException("no such file");
    }
  }
}
