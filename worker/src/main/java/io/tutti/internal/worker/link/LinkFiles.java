package io.tutti.internal.worker.link;

import io.tutti.internal.worker.memory.Mapping;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Region;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * The shared memory of one end of a link: its own ring and tray, and its mappings of the peer's.
 *
 * <p>A ring's file starts with the handshake's nonce, and then the id of its tray. That is 0 from a
 * worker with no room for one, or of a release before trays, and the link then does without.
 */
final class LinkFiles {
  /** What each side tells the other that it has mapped. Older releases take all but 0 as a ring. */
  static final int NOTHING = 0;

  static final int RING = 1;
  static final int RING_AND_TRAY = 2;

  private static final int NONCE = 0;
  private static final int TRAY_ID = 8;

  private final Region ring;
  private @Nullable Region tray;
  private @Nullable Mapping peerRing;
  private @Nullable Mapping peerTray;

  /** A ring alone, which a worker's link to itself both writes and reads. */
  LinkFiles(Region ring) {
    this.ring = ring;
  }

  /** Returns null if there is no room. */
  static @Nullable LinkFiles create(SharedFolder folder, long nonce) {
    Region ring = folder.create(RingTransport.FILE_BYTES, RingTransport.FILE_BYTES);
    if (ring == null) {
      return null;
    }
    Region tray = folder.create(Trays.BYTES, Trays.RESERVED_BYTES);
    Raw.putLong(ring.address() + TRAY_ID, tray == null ? Region.PRIVATE : tray.id());
    Raw.putLongRelease(ring.address() + NONCE, nonce);
    LinkFiles files = new LinkFiles(ring);
    files.tray = tray;
    return files;
  }

  Region ring() {
    return ring;
  }

  /** Maps the peer's files if they hold its nonce, and returns what to tell it. */
  int mapPeer(long peerId, long ringId, long nonce) {
    Mapping mapped = map(peerId, ringId, RingTransport.FILE_BYTES);
    if (mapped == null) {
      return NOTHING;
    } else if (Raw.getLongAcquire(mapped.address() + NONCE) != nonce) {
      mapped.unmap();
      return NOTHING;
    }
    peerRing = mapped;
    if (tray != null) {
      peerTray = map(peerId, Raw.getLong(mapped.address() + TRAY_ID), Trays.BYTES);
    }
    return peerTray == null ? RING : RING_AND_TRAY;
  }

  private static @Nullable Mapping map(long workerId, long regionId, long bytes) {
    try {
      Mapping mapping = Mapping.writable(SharedFolder.file(workerId, regionId));
      if (mapping.bytes() == bytes) {
        return mapping;
      }
      mapping.unmap();
      return null;
    } catch (IOException e) {
      return null;
    }
  }

  /** Keeps what both sides have mapped, and returns whether that is enough for a link. */
  boolean agree(int mappedByPeer) {
    ring.unlink();
    if (tray != null && peerTray != null && mappedByPeer >= RING_AND_TRAY) {
      tray.unlink();
    } else {
      closeTrays();
    }
    return peerRing != null && mappedByPeer != NOTHING;
  }

  /** Returns whether the ring leads to another worker. */
  boolean hasPeer() {
    return peerRing != null;
  }

  /** Returns the address of the ring that this end reads. */
  long incoming() {
    return peerRing == null ? ring.address() : peerRing.address();
  }

  /** Returns the link's trays, if it has any, for the caller to close. */
  @Nullable Trays takeTrays() {
    Trays trays = tray == null || peerTray == null ? null : new Trays(tray.mapping(), peerTray);
    tray = null;
    peerTray = null;
    return trays;
  }

  private void closeTrays() {
    if (tray != null) {
      tray.close();
      tray = null;
    }
    if (peerTray != null) {
      peerTray.unmap();
      peerTray = null;
    }
  }

  void close() {
    closeTrays();
    ring.close();
    if (peerRing != null) {
      peerRing.unmap();
    }
  }
}
