package io.tutti.internal.worker.link;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.frame.ProtocolException;
import io.tutti.internal.worker.link.transport.Landing;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.memory.Mapping;
import io.tutti.internal.worker.memory.Memory;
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
  private @Nullable Link link;
  private long outflowId;
  private long bytes;
  private long region;
  private long regionOffset;

  /** The offer's address while it is read in place, valid until the link is next polled. */
  private long inPlaceAddress;

  private long id;
  private long landing;
  private long landingBytes;
  private long grantedBytes;
  private long landedBytes;
  private boolean awaitsVouch;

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
    return bytes;
  }

  /** Returns whether the offer can be read where it is. If not, {@link #pullInto} must follow. */
  public boolean isReachable() {
    return bytes == 0 || locate() != 0;
  }

  /** Returns the memory that an offer within this worker lies on, or null if the host can read. */
  public @Nullable Memory memory() {
    Outflow outflow = link().medium() == Medium.LOCAL ? link().outflows.get(outflowId) : null;
    return outflow == null || bytes == 0 ? null : outflow.memory();
  }

  public boolean isPulled() {
    return id != 0;
  }

  /** Starts pulling into a ring at the address. */
  public void pullInto(long address, long ringBytes) {
    id = link().inflows.add(this);
    landing = address;
    landingBytes = ringBytes;
    landedBytes = 0;
    awaitsVouch = false;
    grant(Math.min(bytes, ringBytes));
  }

  /** Returns how many bytes from this position on can be read now, at {@link #address}. */
  public long readable(long position) {
    if (id != 0) {
      return Math.min(landedBytes - position, landingBytes - position % landingBytes);
    }
    // Looked up each time, because the owner may have withdrawn the offer since.
    inPlaceAddress = locate();
    return inPlaceAddress == 0 ? 0 : bytes - position;
  }

  public long address(long position) {
    return id != 0 ? landing + position % landingBytes : inPlaceAddress + position;
  }

  /** Notes that all before this position has been used, which makes room for more. */
  public void consumed(long position) {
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
    boolean disowned = file != null && Region.isDisowned(file);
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
      link.inflows.remove(id);
      link = null;
    }
  }

  private long locate() {
    if (link().medium() == Medium.LOCAL) {
      Outflow outflow = link().outflows.get(outflowId);
      return outflow == null ? 0 : outflow.address();
    }
    Mapping file = link().peerRegion(region);
    boolean inside = file != null && regionOffset >= 0 && regionOffset <= file.bytes() - bytes;
    return inside ? requireNonNull(file).address() + regionOffset : 0;
  }

  private void grant(long upToBytes) {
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
  public int room(int arrivingBytes) {
    if (arrivingBytes > grantedBytes - landedBytes) {
      throw new ProtocolException("more data than was asked for");
    }
    return (int) Math.min(arrivingBytes, landingBytes - landedBytes % landingBytes);
  }

  @Override
  public void landed(int arrivedBytes) {
    landedBytes += arrivedBytes;
    link().noteTraffic();
    if (awaitsVouch && landedBytes == bytes) {
      link().sendControl(FrameType.RELEASE, outflowId, 0, 0);
    }
  }

  @Override
  public void accept(long address, int arrivedBytes) {
    for (int done = 0; done < arrivedBytes; ) {
      int piece = room(arrivedBytes - done);
      Raw.copy(address + done, landingAddress(), piece);
      landed(piece);
      done += piece;
    }
  }

  private Link link() {
    return requireNonNull(link);
  }
}
