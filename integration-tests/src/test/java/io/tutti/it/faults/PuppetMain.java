package io.tutti.it.faults;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tutti.DType;
import io.tutti.Group;
import io.tutti.JoinOptions;
import io.tutti.OperationTimeoutException;
import io.tutti.RankFailedException;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Arrays;
import java.util.Scanner;
import java.util.TreeSet;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

/** A rank that obeys a command on each line of its input, and prints each outcome. */
public final class PuppetMain {
  private Group group;
  private Tensor kept;

  private PuppetMain() {}

  public static void main(String[] arguments) throws IOException {
    PuppetMain puppet = new PuppetMain();
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      Scanner words = new Scanner(line);
      System.out.println("#" + words.next() + " " + puppet.attempt(words).replace('\n', ' '));
    }
  }

  private String attempt(Scanner words) {
    try {
      obey(words);
      return "ok " + (group == null ? "" : Arrays.toString(group.worldRanks()));
    } catch (RankFailedException e) {
      return "failed " + new TreeSet<>(e.failedRanks()) + " " + e.getMessage();
    } catch (OperationTimeoutException e) {
      return "missing " + new TreeSet<>(e.missingRanks()) + " " + e.getMessage();
    } catch (RuntimeException | AssertionError e) {
      return e.getClass().getSimpleName() + " " + e.getMessage();
    }
  }

  private void obey(Scanner words) {
    switch (words.next()) {
      case "join" ->
          group =
              Tutti.init(
                  JoinOptions.builder()
                      .job(words.next())
                      .rank(words.nextInt())
                      .size(words.nextInt())
                      .attempt(words.hasNextInt() ? words.nextInt() : 0)
                      .build());
      case "replace" ->
          group =
              Tutti.init(
                  JoinOptions.builder()
                      .job(words.next())
                      .rank(words.nextInt())
                      .size(words.nextInt())
                      .replacement(true)
                      .build());
      case "restore" -> group = group.restore();
      case "keep" -> kept = group.allocate(DType.INT32, 300_000).fill(words.nextInt());
      case "share" -> share(words.nextInt(), words.nextInt());
      case "replacements" -> awaitReplacements(words.nextInt());
      case "whoami" -> System.out.println("a replacement: " + group.isReplacement());
      case "sum" -> Sums.check(group, words.nextInt(), 0);
      case "repeat" -> repeat(words.nextInt(), words.nextInt());
      case "meet" -> group.barrier(words.next());
      case "timeout" -> group = group.withTimeout(Duration.ofMillis(words.nextInt()));
      case "shrink" -> group = group.shrink();
      case "close" -> {
        Group closing = group;
        group = null;
        closing.close();
      }
      default -> throw new IllegalArgumentException("no such command");
    }
  }

  private void repeat(int count, int rounds) {
    for (int round = 0; round < rounds; round++) {
      Sums.check(group, count, round);
      if (round == 0) {
        System.out.println("repeating " + count);
      }
    }
  }

  private void share(int root, int expected) {
    group.broadcast(kept, root);
    if (IntStream.of(kept.toIntArray()).anyMatch(value -> value != expected)) {
      throw new AssertionError("the tensor has changed");
    }
  }

  private void awaitReplacements(int count) {
    while (group.waitingReplacements() < count) {
      LockSupport.parkNanos(Duration.ofMillis(20).toNanos());
    }
  }
}
