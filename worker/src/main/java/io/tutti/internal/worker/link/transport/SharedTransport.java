package io.tutti.internal.worker.link.transport;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.memory.Mapping;
import org.jspecify.annotations.Nullable;

/**
 * A transport whose ends see each other's memory, so that frames and offers are read where they
 * lie. The short path calls it for every message, and counts on its having one implementation.
 */
public interface SharedTransport extends Transport {
  /** Returns the next frame, which stays in place until {@link #skip}, or null if there is none. */
  @Nullable Frame peek();

  void skip();

  /** Returns whether frames have lately gone one way only, towards this side. */
  boolean isStreamingIn();

  /** Returns whether a large group should wait: much room is taken, and it is not its turn. */
  boolean isCrowded();

  /** Returns whether the next payload, if this long, will go on a tray. */
  boolean reserveTray(long bytes);

  /** Returns whether the link has trays of full length, and none is at hand. */
  boolean areTraysAway();

  /** Returns the tray that the arriving payload lies on, if any, for the caller to release. */
  @Nullable Tray keepTray(long payload);

  /** Returns one of the peer's regions, or null if it cannot be mapped. */
  @Nullable Mapping peerRegion(long id);

  void unmapPeerRegion(long id);

  /** Tells readers of this side's tensors, at once, how many aborts are on their way. */
  void publishAborts(long sent, long seen);

  long abortsSentByPeer();

  long abortsSeenByPeer();

  /** Tells the peer that this side is about to sleep, and whether traffic should wake it. */
  void announceSleep(boolean wakeOnTraffic);
}
