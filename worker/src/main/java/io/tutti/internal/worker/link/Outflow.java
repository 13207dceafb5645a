package io.tutti.internal.worker.link;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.frame.ProtocolException;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.link.transport.Transport;
import io.tutti.internal.worker.link.transport.Tray;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Export;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Region;
import org.jspecify.annotations.Nullable;

/**
 * A range on offer to a peer, which reads it in place or pulls it. Reusable.
 *
 * <p>What it pulls over TCP may be lent to the kernel, not copied. The range is then in use until
 * the peer has all of it, and the peer trusts it only on hearing that the offer stood until then.
 *
 * <p>The peer gets a description of four words: id, bytes, region or export, and offset in that.
 */
public final class Outflow {
  static final int DESCRIPTION_BYTES = 32;

  /** Some ten times as long as a peer takes over a tray. */
  private static final int MOST_TRAY_POLLS = 2048;

  private final Runnable onRelease;
  private @Nullable Link link;
  private long id;
  private long address;
  private Block block = Block.NATIVE;

  /** Of what is granted, unless the host reaches the block directly. */
  private Memory.@Nullable Reader reader;

  private long readerEnd;
  private long bytes;
  private long inflowId;
  private long grantedBytes;
  private long sentBytes;

  /** Where the range lies, if other workers can map that. */
  private @Nullable Region region;

  private boolean lendable;
  private boolean lent;

  /** How often it has polled for the next tray. Once a wait has been in vain, it waits no more. */
  private int trayPolls;

  public Outflow(Runnable onRelease) {
    this.onRelease = onRelease;
  }

  /** Sends the header with a description of the range, which must stay as it is until released. */
  public void offer(Link link, Frame header, Block block, long offset, long bytes) {
    this.link = link;
    this.address = block.address() + offset;
    this.bytes = bytes;
    this.block = block;
    id = link.outflows.add(this);
    grantedBytes = 0;
    sentBytes = 0;
    region = block.isShared() ? block.region() : null;
    lent = false;
    trayPolls = 0;
    Export export = link.medium() == Medium.SHARED_MEMORY ? block.export() : null;
    long place = region == null ? Region.PRIVATE : region.id();
    long offsetThere = region == null ? 0 : block.offset() + offset;
    if (export != null) {
      link.exports.announce(export);
      place = export.id();
      offsetThere = address - export.address();
    }
    long description = link.descriptionAddress();
    Raw.putLong(description, id);
    Raw.putLong(description + 8, bytes);
    Raw.putLong(description + 16, place);
    Raw.putLong(description + 24, offsetThere);
    link.send(header.carrying(description, DESCRIPTION_BYTES));
  }

  public boolean isReleased() {
    return link == null;
  }

  /** Ends an offer that the peer is done with, and vouches for it if it was lent. */
  void noteRead() {
    if (!lent) {
      release();
    } else if (!isDisowned()) {
      requireNonNull(link).sendControl(FrameType.VOUCH, inflowId, 0, 0);
      release();
    }
  }

  /** Such an offer goes no further, and ends with the abort that follows its client's leaving. */
  boolean isDisowned() {
    return region != null && region.isDisowned();
  }

  /** Ends an offer that the peer may not be done with. An abort must follow. */
  public void withdraw() {
    if (region != null) {
      region.noteOfferWithdrawn();
    }
    Export export = block.export();
    if (export != null) {
      export.noteOfferWithdrawn();
    }
    release();
  }

  private void release() {
    if (link != null) {
      link.outflows.remove(id);
      link.pulled.remove(this);
      link = null;
      region = null;
      block = Block.NATIVE;
      closeReader();
      onRelease.run();
    }
  }

  private void closeReader() {
    if (reader != null) {
      reader.close();
      reader = null;
    }
  }

  long address() {
    return address;
  }

  Block block() {
    return block;
  }

  /** Takes a pull, and returns whether it restarts sending. */
  boolean grant(long inflowId, long upToBytes) {
    if (upToBytes <= grantedBytes || upToBytes > bytes) {
      throw new ProtocolException("a pull up to byte " + upToBytes + " of " + bytes);
    }
    if (grantedBytes == 0) {
      lendable = region != null && requireNonNull(link).suitsLoan(bytes);
    }
    boolean wasIdle = !hasGrant();
    this.inflowId = inflowId;
    grantedBytes = upToBytes;
    return wasIdle;
  }

  boolean hasGrant() {
    return link != null && sentBytes < grantedBytes;
  }

  /** Returns whether its next chunk should wait for a tray, which is quicker than the ring. */
  boolean waitForTray() {
    if (trayPolls >= MOST_TRAY_POLLS) {
      return false;
    }
    boolean waits = suitsTrays() && requireNonNull(link).areTraysAway();
    trayPolls = waits ? trayPolls + 1 : 0;
    return waits;
  }

  /** On busy cores polls are slow, so no wait for a tray outlasts two ticks either. */
  void tick() {
    if (trayPolls > 0) {
      trayPolls = Math.min(MOST_TRAY_POLLS, trayPolls + MOST_TRAY_POLLS / 2);
    }
  }

  private boolean suitsTrays() {
    return block.isDirect() && requireNonNull(link).tradesTrays();
  }

  /** Sends one chunk, if it is at hand and the transport takes it. It is the link's next. */
  boolean sendChunk(Transport transport, Frame frame) {
    if (isDisowned()) {
      requireNonNull(link).pulled.remove(this);
      return false;
    }
    return (lendable && lendChunk(transport, frame)) || copyChunk(transport, frame);
  }

  private boolean lendChunk(Transport transport, Frame frame) {
    int chunk = (int) Math.min(grantedBytes - sentBytes, Transport.MAX_LOAN_BYTES);
    frame.set(FrameType.LOAN, 0, 0, inflowId, 0, 0).carrying(address + sentBytes, chunk);
    if (chunk < Transport.MIN_LOAN_BYTES || !transport.tryLend(frame, requireNonNull(region))) {
      return false;
    }
    lent = true;
    requireNonNull(link).noteLoan();
    sentBytes += chunk;
    return true;
  }

  private boolean copyChunk(Transport transport, Frame frame) {
    int chunk = (int) Math.min(grantedBytes - sentBytes, Tray.BYTES);
    if (!suitsTrays() || !requireNonNull(link).reserveTray(chunk)) {
      chunk = (int) Math.min(grantedBytes - sentBytes, transport.medium().maxPayloadBytes());
    }
    long source = address + sentBytes;
    if (!block.isDirect()) {
      if (reader == null) {
        // No further than the grant: what it fetched beyond would hold memory that others need.
        reader = requireNonNull(block.memory()).read(source, grantedBytes - sentBytes);
        readerEnd = grantedBytes;
      }
      chunk = (int) Math.min(chunk, reader.readable());
      if (chunk == 0) {
        // Others go first: they may hold the staging memory that this one waits for.
        requireNonNull(link).pulled.add(link.pulled.remove());
        return false;
      }
      source = reader.address();
    }
    frame.set(FrameType.DATA, 0, 0, inflowId, 0, 0).carrying(source, chunk);
    if (!transport.tryWrite(frame, block.base())) {
      return false;
    }
    if (reader != null) {
      reader.consume(chunk);
    }
    sentBytes += chunk;
    if (sentBytes == readerEnd) {
      closeReader();
    }
    if (sentBytes == bytes && !lent) {
      release();
    }
    return true;
  }
}
