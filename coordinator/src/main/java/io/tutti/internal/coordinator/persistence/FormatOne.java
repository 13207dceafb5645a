package io.tutti.internal.coordinator.persistence;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import com.google.protobuf.ByteString;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.state.StoredExits;
import io.tutti.internal.proto.state.StoredJob;
import io.tutti.internal.proto.state.StoredRank;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Migrates format 1, in which each rank had one life, which is life 0. It did not record which
 * groups can be restored, nor which ranks a job had gone on without, so those are worked out.
 */
final class FormatOne {
  private FormatOne() {}

  /** Returns the records that differ in format 2. */
  static Map<String, ByteString> migrate(Records records) {
    Map<String, ByteString> changes = new HashMap<>();
    Map<Long, List<Membership>> groups =
        records.under(Records.Kind.GROUP.key(), Membership.parser()).stream()
            .collect(groupingBy(Membership::getAttemptId));
    for (StoredJob job : records.under(Records.Kind.JOB.key(), StoredJob.parser())) {
      List<StoredRank> ranks =
          records.under(Records.Kind.RANK.key(job.getAttemptId()), StoredRank.parser());
      BitSet leftOut =
          BitSet.valueOf(
              records
                  .at(Records.Kind.EXITS.key(job.getWorldId()), StoredExits.parser())
                  .orElse(StoredExits.getDefaultInstance())
                  .getLeftOut()
                  .toByteArray());
      Set<Integer> dropped = new HashSet<>();
      for (Membership group : groups.getOrDefault(job.getAttemptId(), List.of())) {
        Set<Integer> members =
            group.getMembersList().stream().map(Membership.Member::getWorldRank).collect(toSet());
        List<StoredRank> outside =
            ranks.stream().filter(rank -> !members.contains(rank.getWorldRank())).toList();
        boolean isShrunkWorld =
            group.getName().equals("shrunk")
                && outside.stream()
                    .allMatch(rank -> rank.getEnded() || leftOut.get(rank.getWorldRank()));
        if (isShrunkWorld || group.getGroupId() == job.getWorldId()) {
          changes.put(
              Records.Kind.GROUP.key(group.getGroupId()),
              group.toBuilder().setRestorable(true).build().toByteString());
          outside.forEach(rank -> dropped.add(rank.getWorldRank()));
        }
      }
      for (StoredRank rank : ranks) {
        if (dropped.contains(rank.getWorldRank())) {
          changes.put(
              Records.Kind.RANK.key(job.getAttemptId(), rank.getRankId()),
              rank.toBuilder().setDropped(true).build().toByteString());
        }
      }
    }
    return changes;
  }
}
