package io.tutti.internal.worker.link.shm;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.link.transport.Tray;
import io.tutti.internal.worker.memory.Mapping;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Region;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * The shared memory of one end of a link: its own ring and tray, and its mappings of the peer's.
 *
 * <p>A ring's file starts with the handshake's nonce, and then the id of its tray.
 */
public final class LinkFiles {
  private static final int NONCE = 0;
  private static final int TRAY_ID = 8;

  private final Region ring;
  private long peerId;
  private @Nullable Region tray;
  private @Nullable Mapping peerRing;
  private @Nullable Mapping peerTray;

  /** A ring alone, which a worker's link to itself both writes and reads. */
  LinkFiles(Region ring) {
    this.ring = ring;
  }

  /** Returns null if there is no room. */
  public static @Nullable LinkFiles create(SharedFolder folder, long nonce) {
    Region ring = folder.create(RingTransport.FILE_BYTES, RingTransport.FILE_BYTES);
    if (ring == null) {
      return null;
    }
    Region tray = folder.create(Tray.BYTES, SwapBuffers.RESERVED_BYTES);
    if (tray == null) {
      ring.close();
      return null;
    }
    Raw.putLong(ring.address() + TRAY_ID, tray.id());
    Raw.putLongRelease(ring.address() + NONCE, nonce);
    LinkFiles files = new LinkFiles(ring);
    files.tray = tray;
    return files;
  }

  public Region ring() {
    return ring;
  }

  /** Maps the peer's files if they hold its nonce, and returns whether it could. */
  public boolean mapPeer(long peerId, long ringId, long nonce) {
    Mapping mapped = map(peerId, ringId, RingTransport.FILE_BYTES);
    if (mapped == null) {
      return false;
    } else if (Raw.getLongAcquire(mapped.address() + NONCE) != nonce) {
      mapped.unmap();
      return false;
    }
    this.peerId = peerId;
    peerRing = mapped;
    peerTray = map(peerId, Raw.getLong(mapped.address() + TRAY_ID), Tray.BYTES);
    return peerTray != null;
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

  /** Drops the files' names, and returns whether each side has mapped the other's. */
  public boolean agree(boolean mappedByPeer) {
    ring.unlink();
    requireNonNull(tray).unlink();
    return peerTray != null && mappedByPeer;
  }

  long peerId() {
    return peerId;
  }

  /** Returns whether the ring leads to another worker. */
  boolean hasPeer() {
    return peerRing != null;
  }

  /** Returns the address of the ring that this end reads. */
  public long incoming() {
    return peerRing == null ? ring.address() : peerRing.address();
  }

  /** Returns the link's trays for the caller to close. A worker's link to itself has none. */
  @Nullable SwapBuffers takeSwapBuffers() {
    SwapBuffers trays =
        tray == null || peerTray == null ? null : new SwapBuffers(tray.mapping(), peerTray);
    tray = null;
    peerTray = null;
    return trays;
  }

  public void close() {
    if (tray != null) {
      tray.close();
      tray = null;
    }
    if (peerTray != null) {
      peerTray.unmap();
      peerTray = null;
    }
    ring.close();
    if (peerRing != null) {
      peerRing.unmap();
    }
  }
}
