package io.tutti.internal.worker.engine;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Lists;
import com.google.common.collect.MapMaker;
import com.google.common.collect.Multiset;
import com.google.common.primitives.Ints;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.worker.schedule.Placement;
import io.tutti.internal.worker.schedule.Selection;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** What follows from a membership. A worker's ranks share it, since it is as long as the group. */
final class Layout {
  private static final Map<Membership, Layout> KNOWN = new MapMaker().weakValues().makeMap();

  final Membership membership;
  final Placement placement;
  final Selection selection;
  final boolean haveGpus;
  private final Multiset<String> hostsOfRanks = HashMultiset.create();

  private Layout(Membership membership) {
    List<WorkerInfo> workers = membership.getWorkersList();
    for (Membership.Member member : membership.getMembersList()) {
      checkArgument(
          member.getWorker() >= 0 && member.getWorker() < workers.size(),
          "a member's worker is missing from the membership");
      hostsOfRanks.add(workers.get(member.getWorker()).getHostId());
    }
    checkArgument(!hostsOfRanks.isEmpty(), "the membership has no members");
    this.membership = membership;
    placement = placement(membership);
    selection = Selection.ofAll(Lists.transform(workers, WorkerInfo::getAlgorithms));
    haveGpus = workers.stream().allMatch(worker -> worker.getDevicesCount() > 0);
  }

  static Layout of(Membership membership) {
    return KNOWN.computeIfAbsent(membership, Layout::new);
  }

  /** Returns how many ranks are on a rank's host, itself included. */
  int ranksBeside(int rank) {
    int worker = membership.getMembers(rank).getWorker();
    return hostsOfRanks.count(membership.getWorkers(worker).getHostId());
  }

  /** A worker that links by TCP alone counts as a host of its own. */
  static Placement placement(Membership membership) {
    int[] ranksOn = new int[membership.getWorkersCount()];
    List<Object> hosts = new ArrayList<>();
    for (Membership.Member member : membership.getMembersList()) {
      WorkerInfo worker = membership.getWorkers(member.getWorker());
      hosts.add(worker.getTcpOnly() ? worker.getId() : worker.getHostId());
      ranksOn[member.getWorker()]++;
    }
    int cpus = Collections.min(Lists.transform(membership.getWorkersList(), WorkerInfo::getCpus));
    return Placement.of(hosts, Ints.max(ranksOn), cpus);
  }
}
