package io.tutti.internal.worker.link;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.frame.ProtocolException;
import io.tutti.internal.worker.link.transport.Landing;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Export;
import io.tutti.internal.worker.memory.Importer;
import io.tutti.internal.worker.memory.Mapping;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Region;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * A peer's offer, as its reader sees it. Reusable.
 *
 * <p>Where the peer's memory can be reached, it is read in place. Otherwise it is pulled into a
 * landing area, which may be a ring far shorter than the offer: the reader grants more as it goes.
 */
public final class Inflow implements Landing {
  /** Not 0, which is a valid offset in an array. */
  private static final long NOWHERE = -1;

  private @Nullable Link link;
  private long outflowId;
  private long bytes;
  private long region;
  private long regionOffset;

  /** What would read it in place, if it lies in an export. */
  private @Nullable Importer device;

  /** The offer's address while it is read in place, valid until the link is next polled. */
  private long inPlaceAddress;

  private long id;
  private long landing;
  private long landingBytes;
  private long grantedBytes;
  private long landedBytes;
  private long consumedBytes;
  private boolean awaitsVouch;
  private @Nullable Runnable onData;

  /** How much is being shown to the reader where it has arrived, at the next address. */
  private int arrivingBytes;

  private long arriving;

  /** Reads an offer's description, and returns its length. */
  public long open(Link link, Frame offer) {
    if (offer.payloadBytes != Outflow.DESCRIPTION_BYTES || Raw.getLong(offer.payload + 8) < 0) {
      throw new ProtocolException("a malformed offer");
    }
    this.link = link;
    outflowId = Raw.getLong(offer.payload);
    bytes = Raw.getLong(offer.payload + 8);
    region = Raw.getLong(offer.payload + 16);
    regionOffset = Raw.getLong(offer.payload + 24);
    id = 0;
    device = null;
    return bytes;
  }

  /** Lets a device read it, and returns whether {@link #block} can say yet if that works. */
  public boolean prepareFor(Importer reader) {
    if (!Export.isId(region) || link().medium() != Medium.SHARED_MEMORY) {
      return true;
    }
    device = reader;
    return !link().imports.isOpening(region, reader);
  }

  /** Returns whether a device reads it from another worker's memory. */
  public boolean isImported() {
    return device != null && !isPulled();
  }

  /** Returns the block in which it can be read in place, or null if it must be pulled. */
  public @Nullable Block block() {
    Outflow own = link().medium() == Medium.LOCAL ? link().outflows.get(outflowId) : null;
    if (own != null) {
      return own.block();
    } else if (bytes > 0 && locate() == NOWHERE) {
      return null;
    }
    return bytes > 0 && device != null ? link().imports.find(region, device) : Block.NATIVE;
  }

  public boolean isPulled() {
    return id != 0;
  }

  /**
   * Starts pulling into a ring at the address.
   *
   * @param onData may consume data while that still lies in the link, so that it need not land
   */
  public void pullInto(long address, long ringBytes, @Nullable Runnable onData) {
    this.onData = onData;
    consumedBytes = 0;
    grantedBytes = 0;
    id = link().inflows.add(this);
    landing = address;
    landingBytes = ringBytes;
    landedBytes = 0;
    awaitsVouch = false;
    grant(Math.min(bytes, ringBytes));
  }

  /** Returns how many bytes from this position on can be read now, at {@link #address}. */
  public long readable(long position) {
    if (arrivingBytes > 0) {
      return arrivingBytes;
    } else if (id != 0) {
      return Math.min(landedBytes - position, landingBytes - position % landingBytes);
    }
    // Looked up each time, because the owner may have withdrawn the offer since.
    inPlaceAddress = locate();
    return inPlaceAddress == NOWHERE ? 0 : bytes - position;
  }

  public long address(long position) {
    if (arrivingBytes > 0) {
      return arriving;
    }
    return id != 0 ? landing + position % landingBytes : inPlaceAddress + position;
  }

  /** Notes that all before this position has been used, which makes room for more. */
  public void consumed(long position) {
    consumedBytes = position;
    if (id != 0 && grantedBytes < bytes) {
      long upTo = Math.min(bytes, position + landingBytes);
      if (upTo == bytes || upTo - grantedBytes >= landingBytes / 4) {
        grant(upTo);
      }
    }
  }

  /**
   * Returns whether what was read is what was offered. It is not known to be while an abort from
   * the owner may be on its way, because an abort frees the owner to write at once.
   */
  public boolean isIntact() {
    if (id != 0) {
      return !awaitsVouch;
    } else if (bytes == 0) {
      return true;
    }
    VarHandle.acquireFence();
    Mapping file = link().medium() == Medium.LOCAL ? null : link().peerRegion(region);
    Outflow own = link().medium() == Medium.LOCAL ? link().outflows.get(outflowId) : null;
    boolean disowned = own != null ? own.isDisowned() : file != null && Region.isDisowned(file);
    return !disowned && link().hasSeenAllAborts();
  }

  /** Lets the owner go on, after all has been read. */
  public void finish() {
    if (id == 0) {
      link().sendControl(FrameType.RELEASE, outflowId, 0, 0);
    }
    close();
  }

  /** Drops whatever else arrives. */
  public void close() {
    if (link != null) {
      link.owedBytes -= isPulled() ? grantedBytes - landedBytes : 0;
      link.inflows.remove(id);
      link = null;
    }
  }

  private long locate() {
    if (link().medium() == Medium.LOCAL) {
      Outflow outflow = link().outflows.get(outflowId);
      return outflow == null ? NOWHERE : outflow.address();
    }
    if (device != null) {
      Block block = link().imports.find(region, device);
      return block == null ? NOWHERE : within(block.address(), block.bytes());
    }
    Mapping file = link().peerRegion(region);
    return file == null ? NOWHERE : within(file.address(), file.bytes());
  }

  private long within(long start, long length) {
    boolean inside = regionOffset >= 0 && length >= bytes && regionOffset <= length - bytes;
    return inside ? start + regionOffset : NOWHERE;
  }

  private void grant(long upToBytes) {
    link().owedBytes += upToBytes - grantedBytes;
    grantedBytes = upToBytes;
    link().sendPull(outflowId, id, upToBytes);
  }

  @Override
  public void noteLoan() {
    awaitsVouch = true;
  }

  void noteVouch() {
    if (landedBytes < bytes) {
      throw new ProtocolException("it vouched for data that has not arrived");
    }
    awaitsVouch = false;
  }

  @Override
  public long landingAddress() {
    return address(landedBytes);
  }

  @Override
  public int room(int offeredBytes) {
    if (offeredBytes > grantedBytes - landedBytes) {
      throw new ProtocolException("more data than was asked for");
    }
    return (int) Math.min(offeredBytes, landingBytes - landedBytes % landingBytes);
  }

  @Override
  public void landed(int arrivedBytes) {
    landedBytes += arrivedBytes;
    link().owedBytes -= arrivedBytes;
    link().noteTraffic();
    if (awaitsVouch && landedBytes == bytes) {
      link().sendControl(FrameType.RELEASE, outflowId, 0, 0);
    }
  }

  @Override
  public void accept(long address, int arrivedBytes) {
    for (int done = showToReader(address, arrivedBytes); done < arrivedBytes; ) {
      int piece = room(arrivedBytes - done);
      Raw.copy(address + done, landingAddress(), piece);
      landed(piece);
      done += piece;
    }
  }

  /** Returns how many of the bytes a reader that has caught up has used at once. */
  private int showToReader(long address, int arrivedBytes) {
    if (onData == null || consumedBytes != landedBytes || arrivedBytes == 0) {
      return 0;
    }
    arrivingBytes = room(arrivedBytes);
    arriving = address;
    try {
      onData.run();
    } finally {
      arrivingBytes = 0;
    }
    int used = (int) (consumedBytes - landedBytes);
    if (used > 0) {
      landed(used);
    }
    return used;
  }

  private Link link() {
    return requireNonNull(link);
  }
}
