package io.tutti.internal.foreign;

import io.tutti.internal.client.session.GroupSession;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** The program's open groups, by the numbers that it knows them by. */
final class ForeignGroups {
  private final Map<Long, GroupSession> open = new ConcurrentHashMap<>();
  private final AtomicLong last = new AtomicLong();

  long add(GroupSession group) {
    long handle = last.incrementAndGet();
    open.put(handle, group);
    return handle;
  }

  GroupSession get(long handle) {
    GroupSession group = open.get(handle);
    if (group == null || group.isClosed()) {
      throw new IllegalStateException("the group is closed");
    }
    return group;
  }

  /** May be repeated. */
  void close(long handle) {
    GroupSession group = open.remove(handle);
    if (group != null) {
      group.close();
    }
  }
}
