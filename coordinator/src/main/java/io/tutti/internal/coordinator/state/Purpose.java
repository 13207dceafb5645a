package io.tutti.internal.coordinator.state;

import io.tutti.internal.proto.CreateGroupRequest;
import java.util.BitSet;
import java.util.List;

/** What a member comes to a meeting for. Its {@code toString} is the call as users write it. */
sealed interface Purpose {
  /** Returns what arrivals that meet each other have in common. Keys are stored. */
  String key();

  /** Returns the ranks of the group that must arrive. */
  default BitSet attendees(GroupState group, int caller) {
    BitSet all = new BitSet();
    all.set(0, group.size());
    return all;
  }

  static Creation of(CreateGroupRequest request) {
    return switch (request.getHowCase()) {
      case SUBGROUP -> new Subgroup(request.getSubgroup().getRanksList());
      case SPLIT -> new Split(request.getSplit().getColor(), request.getSplit().getKey());
      case DUPLICATE -> new Duplicate();
      case SHRINK -> new Shrink();
      case RESTORE, HOW_NOT_SET ->
          throw Refusals.badArgument("the request names no way to make a group");
    };
  }

  /** A purpose that gives each member a new group. */
  sealed interface Creation extends Purpose {
    /** Members that give the same name enter the same group. */
    String groupName();

    /** Orders the members of a group, before their old ranks do. */
    default int order(int oldRank) {
      return 0;
    }
  }

  record Barrier(String name) implements Purpose {
    @Override
    public String key() {
      return "barrier " + name;
    }

    @Override
    public String toString() {
      return "barrier(\"" + name + "\")";
    }
  }

  record Subgroup(List<Integer> ranks) implements Creation {
    @Override
    public String key() {
      return "subgroup " + ranks;
    }

    @Override
    public BitSet attendees(GroupState group, int caller) {
      BitSet attendees = new BitSet();
      for (int rank : ranks) {
        if (rank < 0 || rank >= group.size()) {
          throw Refusals.badArgument(
              "%s: %s names rank %s in a group of %s", group, this, rank, group.size());
        } else if (attendees.get(rank)) {
          throw Refusals.badArgument("%s: %s names rank %s twice", group, this, rank);
        }
        attendees.set(rank);
      }
      if (!attendees.get(caller)) {
        throw Refusals.badArgument("%s: %s leaves out its caller, rank %s", group, this, caller);
      }
      return attendees;
    }

    @Override
    public String groupName() {
      return "subgroup of " + Refusals.ranks(ranks);
    }

    @Override
    public int order(int oldRank) {
      return ranks.indexOf(oldRank);
    }

    @Override
    public String toString() {
      return "subgroup(" + Refusals.ranks(ranks) + ")";
    }
  }

  record Split(int color, int sortKey) implements Creation {
    /** Shared with {@link Duplicate}, so that ranks that disagree meet and are told. */
    @Override
    public String key() {
      return "partition";
    }

    @Override
    public String groupName() {
      return "split " + color;
    }

    @Override
    public int order(int oldRank) {
      return sortKey;
    }

    @Override
    public String toString() {
      return "split(" + color + ", " + sortKey + ")";
    }
  }

  record Duplicate() implements Creation {
    @Override
    public String key() {
      return "partition";
    }

    @Override
    public String groupName() {
      return "duplicate";
    }

    @Override
    public String toString() {
      return "duplicate()";
    }
  }

  record Shrink() implements Creation {
    @Override
    public String key() {
      return "shrink";
    }

    @Override
    public BitSet attendees(GroupState group, int caller) {
      BitSet living = new BitSet();
      for (int rank = 0; rank < group.size(); rank++) {
        living.set(rank, !group.isOut(rank));
      }
      return living;
    }

    @Override
    public String groupName() {
      return "shrunk";
    }

    @Override
    public String toString() {
      return "shrink()";
    }
  }
}
