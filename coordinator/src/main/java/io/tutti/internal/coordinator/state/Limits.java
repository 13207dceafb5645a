package io.tutti.internal.coordinator.state;

import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.LaunchMark;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Units;
import java.util.List;

/**
 * The most that the coordinator accepts.
 *
 * @param maxRanks in one job
 * @param maxJobs forming or running at once
 * @param maxGroups open in one job
 * @param maxStoreBytes in one job's store
 * @param maxValueBytes in one value of a store
 * @param maxNameLength of a job, worker, barrier or key, in characters
 */
public record Limits(
    int maxRanks,
    int maxJobs,
    int maxGroups,
    long maxStoreBytes,
    long maxValueBytes,
    int maxNameLength) {
  public static final Limits DEFAULT = new Limits(16_384, 4096, 65_536, 256L << 20, 8L << 20, 1024);

  private static final long LARGEST_LAUNCH_BYTES = 64 << 10;
  private static final int LARGEST_PROCESS_BYTES = 1024;

  public Limits {
    requirePositive(maxRanks, "--max-ranks");
    requirePositive(maxJobs, "--max-jobs");
    requirePositive(maxGroups, "--max-groups");
    requirePositive(maxStoreBytes, "--max-store-size");
    requirePositive(maxValueBytes, "--max-value-size");
    requirePositive(maxNameLength, "--max-name-length");
    if (maxValueBytes > Protocol.LARGEST_VALUE_BYTES) {
      throw new IllegalArgumentException(
          "--max-value-size can be at most " + Units.formatSize(Protocol.LARGEST_VALUE_BYTES));
    }
  }

  void checkName(String what, String name) {
    if (name.length() > maxNameLength) {
      throw Refusals.badArgument(
          "%s has %s characters, more than the coordinator's --max-name-length of %s",
          what, name.length(), maxNameLength);
    }
  }

  void checkJob(String name, int size, int rank) {
    checkName("the job's name", name);
    if (name.isBlank()) {
      throw Refusals.badArgument("a job needs a name");
    } else if (size < 1) {
      throw Refusals.badArgument("job \"%s\" needs at least 1 rank, not %s", name, size);
    } else if (size > maxRanks) {
      throw Refusals.other(
          "job \"%s\" has %s ranks, more than the coordinator's --max-ranks of %s",
          name, size, maxRanks);
    } else if (rank < 0 || rank >= size) {
      throw Refusals.badArgument("job \"%s\" of %s ranks has no rank %s", name, size, rank);
    }
  }

  void checkGroups(String call, int wouldBeOpen) {
    if (wouldBeOpen > maxGroups) {
      throw Refusals.other(
          "%s would give the job more open groups than the coordinator's --max-groups of %s: close those that are no longer needed",
          call, maxGroups);
    }
  }

  /** Refuses a Join that no state of its job would admit. */
  void checkJoin(JoinRequest request) {
    String who = Refusals.who(request);
    checkJob(request.getJob(), request.getSize(), request.getRank());
    Refusals.checkVersion(who, request.getProtocolVersion());
    checkLaunch(who, request.getLaunchList());
    if (request.getRankId() == 0) {
      throw Refusals.badArgument("%s has no rank id", who);
    } else if (request.getProcess().getSerializedSize() > LARGEST_PROCESS_BYTES) {
      throw Refusals.badArgument("%s has too long a name for its host or user", who);
    }
  }

  private static void checkLaunch(String who, List<LaunchMark> marks) {
    if (marks.stream().anyMatch(mark -> mark.getValuesCount() == 0)) {
      throw Refusals.badArgument("%s has a launch mark with no value", who);
    } else if (marks.stream().mapToLong(LaunchMark::getSerializedSize).sum()
        > LARGEST_LAUNCH_BYTES) {
      throw Refusals.badArgument(
          "%s has more than %s of launch marks", who, Units.formatSize(LARGEST_LAUNCH_BYTES));
    }
  }

  private static void requirePositive(long value, String flag) {
    if (value < 1) {
      throw new IllegalArgumentException(flag + " must be at least 1, not " + value);
    }
  }
}
