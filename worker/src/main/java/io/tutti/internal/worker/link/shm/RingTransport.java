package io.tutti.internal.worker.link.shm;

import static com.google.common.base.Preconditions.checkArgument;

import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.transport.ByteStream;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.link.transport.Setup;
import io.tutti.internal.worker.link.transport.SharedTransport;
import io.tutti.internal.worker.link.transport.Transport;
import io.tutti.internal.worker.link.transport.Tray;
import io.tutti.internal.worker.memory.CacheLines;
import io.tutti.internal.worker.memory.Mapping;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Region;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.EOFException;
import java.io.IOException;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import org.jspecify.annotations.Nullable;

/**
 * Frames through shared memory. Each side sends through its own file, and reads the other's:
 *
 * <pre>
 *      0  see {@link LinkFiles}
 *    128  slots read from the peer's file, and payload bytes read
 *    256  sleep word: a count of sleeps, times 2, plus 1 if traffic should wake this side
 *    264  aborts sent, and aborts seen
 *   4096  1,024 slots of one cache line: a header, then up to 24 bytes of payload or else its tray
 *  69632  a ring of longer payloads, each contiguous and starting on a cache line
 * </pre>
 *
 * A slot's first word is written last, stamped with the ring's lap. The socket carries no frames: a
 * byte on it wakes the other side, and its end shows a death.
 *
 * <p>A longer payload goes on one of the {@link SwapBuffers} if the sender holds one, as it does
 * while frames go both ways. A reader writes to the other's file only to hand back lines that it
 * has used.
 */
public final class RingTransport implements SharedTransport {
  private static final int SLOTS_READ = 128;
  private static final int PAYLOAD_READ = 136;
  private static final int SLEEP = 256;
  private static final int ABORTS = 264;
  private static final int ABORTS_SEEN = 272;
  private static final int SLOTS_START = 4096;
  private static final int SLOT_BYTES = 64;
  private static final int SLOTS = 1024;
  private static final int PAYLOAD_START = SLOTS_START + SLOTS * SLOT_BYTES;
  private static final int PAYLOAD_BYTES = 256 << 10;
  private static final int IN_SLOT_BYTES = SLOT_BYTES - Frame.HEADER_BYTES;
  private static final int FRAMES_PER_POLL = 64;
  private static final int BATCH_SLOTS = 16;

  /** More frames in a row than this, with none coming back, are a stream. */
  private static final int STREAM_FRAMES = 4;

  /** Or others, who may keep a ring crowded for good, would shut large groups out. */
  private static final int MOST_OVERTAKING_FRAMES = 16;

  public static final int FILE_BYTES = PAYLOAD_START + PAYLOAD_BYTES;

  private final LinkFiles files;
  private final @Nullable SwapBuffers trays;
  private final @Nullable ByteStream socket;
  private final PeerRegions peerRegions;
  private final long own;
  private final long peer;
  private final Frame incoming = new Frame();
  private final ByteBuffer bell = ByteBuffer.allocateDirect(64);

  private long slotsWritten;
  private long payloadWritten;
  private long slotsLimit = SLOTS;
  private long payloadLimit = PAYLOAD_BYTES;
  private long slotsRead;
  private long slotsReadAtWrite;
  private long slotsWrittenAtRead;
  private long slotsWrittenAtTurn;
  private long payloadRead;
  private long payloadPublished;

  /** The incoming frame's length, one load nearer than in the frame. */
  private int incomingBytes;

  private boolean incomingInRing;
  private long sleeps;
  private long lastSleepRung;
  private boolean full;
  private boolean peerGone;

  /** Without a peer's files and a socket, the worker reads what it wrote itself. */
  public RingTransport(LinkFiles files, @Nullable ByteStream socket) {
    this.files = files;
    this.socket = socket;
    trays = files.takeSwapBuffers();
    peerRegions = new PeerRegions(files.peerId());
    own = files.ring().address();
    peer = files.incoming();
  }

  /** Returns a transport from this worker to itself. */
  public static Transport loopback() {
    try {
      return new RingTransport(new LinkFiles(Region.anonymous(FILE_BYTES)), null);
    } catch (IOException e) {
      throw new OutOfMemoryError("no memory for a worker's link to itself: " + e.getMessage());
    }
  }

  /**
   * As {@link Transport.Factory#negotiate}. Each end names a ring file, and says whether it could
   * map the other's and found the other's nonce there. That alone proves a shared host.
   */
  public static @Nullable Transport negotiate(Setup setup) throws IOException {
    SharedFolder folder = setup.folder();
    long nonce = Protocol.randomId();
    boolean near = folder != null && Files.isDirectory(SharedFolder.of(setup.peerId()));
    LinkFiles files = folder != null && near ? LinkFiles.create(folder, nonce) : null;
    Transport transport = null;
    try {
      long peerRingId = setup.exchange(files == null ? Region.PRIVATE : files.ring().id());
      if (files == null || peerRingId == Region.PRIVATE) {
        return null;
      }
      boolean mapped = files.mapPeer(setup.peerId(), peerRingId, setup.exchange(nonce));
      if (files.agree(setup.exchange(mapped ? 1 : 0) != 0)) {
        transport = new RingTransport(files, setup.finishUnencrypted());
      }
      return transport;
    } finally {
      if (transport == null && files != null) {
        files.close();
      }
    }
  }

  @Override
  public @Nullable SocketChannel socket() {
    return socket == null ? null : socket.socket();
  }

  @Override
  public @Nullable Mapping peerRegion(long id) {
    return peerRegions.get(id);
  }

  @Override
  public void unmapPeerRegion(long id) {
    peerRegions.unmap(id);
  }

  @Override
  public String toString() {
    return "shared memory";
  }

  @Override
  public Medium medium() {
    return files.hasPeer() ? Medium.SHARED_MEMORY : Medium.LOCAL;
  }

  @Override
  public boolean reserveTray(long bytes) {
    return trays != null && trays.reserve(bytes);
  }

  @Override
  public boolean areTraysAway() {
    return trays != null && trays.areAway();
  }

  @Override
  public boolean tryWrite(Frame frame) {
    long slot = slot(own, slotsWritten);
    full = !hasSlot() || !writePayload(frame, slot);
    if (full) {
      return false;
    }
    Raw.putIntRelease(slot, frame.encode(slot) | stamp(slotsWritten) << Frame.STAMP_SHIFT);
    slotsWritten++;
    slotsReadAtWrite = slotsRead;
    if (!isStreamingOut() && slotsWritten < slotsLimit) {
      // Takes the next slot's line from the reader before a frame has to wait for it.
      Raw.putLong(slot(own, slotsWritten) + Long.BYTES, 0);
    }
    wakePeer(frame.type.isUrgent());
    return true;
  }

  private boolean writePayload(Frame frame, long slot) {
    int bytes = frame.payloadBytes;
    if (bytes <= IN_SLOT_BYTES) {
      frame.copyPayloadTo(slot + Frame.HEADER_BYTES);
      return true;
    }
    int tray = trays == null ? SwapBuffers.NONE : trays.load(frame);
    if (tray == SwapBuffers.NONE) {
      checkArgument(bytes <= Medium.SHARED_MEMORY.maxPayloadBytes(), "the payload needs a tray");
      long start = payloadStart(payloadWritten, bytes);
      long end = start + Raw.alignUp(bytes, SLOT_BYTES);
      if (!hasRoomTo(end)) {
        return false;
      }
      frame.copyPayloadTo(payload(own, start));
      payloadWritten = end;
    }
    Raw.putInt(slot + Frame.HEADER_BYTES, tray);
    return true;
  }

  /** Reads a stream's coming slots together, if the writer is done with them all. */
  private void fetchAhead() {
    long last = slotsRead + BATCH_SLOTS - 1;
    if (Raw.getIntAcquire(slot(peer, last)) >>> Frame.STAMP_SHIFT == stamp(last)) {
      for (long position = slotsRead; position != last; position++) {
        var _ = Raw.getIntAcquire(slot(peer, position));
      }
    }
  }

  /** Reads the peer's position only when it must, because that misses the cache. */
  private boolean hasSlot() {
    if (slotsWritten >= slotsLimit) {
      slotsLimit = Raw.getLongAcquire(peer + SLOTS_READ) + SLOTS;
    }
    return slotsWritten < slotsLimit;
  }

  @Override
  public boolean isCrowded() {
    // The reader publishes its positions at every eighth, so a ring that it has emptied passes.
    boolean roomy =
        slotsWritten - Raw.getLongAcquire(peer + SLOTS_READ) <= SLOTS / 4
            && payloadWritten - Raw.getLongAcquire(peer + PAYLOAD_READ) <= PAYLOAD_BYTES / 2;
    if (roomy || slotsWritten - slotsWrittenAtTurn > MOST_OVERTAKING_FRAMES) {
      slotsWrittenAtTurn = slotsWritten;
      return false;
    }
    // The asker now waits for room, so an idle reader must be woken.
    full = true;
    return true;
  }

  private boolean hasRoomTo(long payloadEnd) {
    if (payloadEnd > payloadLimit) {
      payloadLimit = Raw.getLongAcquire(peer + PAYLOAD_READ) + PAYLOAD_BYTES;
    }
    return payloadEnd <= payloadLimit;
  }

  /**
   * Traffic spares itself the fence that this check needs. The sleeper makes up for it by polling
   * for a moment after it sets its word, and never sleeps without a time limit.
   */
  private void wakePeer(boolean urgent) {
    if (urgent) {
      VarHandle.fullFence();
    }
    long sleep = Raw.getLongAcquire(peer + SLEEP);
    if (sleep != lastSleepRung && (urgent || (sleep & 1) != 0) && socket != null) {
      lastSleepRung = sleep;
      try {
        socket.write(bell.clear().limit(1));
      } catch (IOException e) {
        peerGone = true;
      }
    }
  }

  @Override
  public void announceSleep(boolean wakeOnTraffic) {
    Raw.putLongRelease(own + SLEEP, ++sleeps << 1 | (wakeOnTraffic ? 1 : 0));
    // Not sooner: a ring is often full for a moment, while its reader is busy with it.
    if (full) {
      wakePeer(true);
    }
  }

  @Override
  public void flush() {}

  @Override
  public boolean flushed() {
    return true;
  }

  @Override
  public boolean poll(Sink sink, boolean readSocket) throws IOException {
    if (readSocket) {
      drainBell();
    }
    for (int frames = 0; frames < FRAMES_PER_POLL; frames++) {
      Frame frame = peek();
      if (frame == null) {
        if (peerGone) {
          throw new EOFException();
        }
        return frames > 0;
      }
      boolean more = sink.deliver(frame);
      skip();
      if (!more) {
        break;
      }
    }
    return true;
  }

  @Override
  public @Nullable Frame peek() {
    long slot = slot(peer, slotsRead);
    int first = Raw.getIntAcquire(slot);
    if (first >>> Frame.STAMP_SHIFT != stamp(slotsRead)) {
      return null;
    }
    incoming.decode(first, slot, Tray.BYTES);
    incomingInRing = false;
    int bytes = incoming.payloadBytes;
    incomingBytes = bytes;
    incoming.payload =
        bytes <= IN_SLOT_BYTES ? slot + Frame.HEADER_BYTES : findPayload(slot, bytes);
    return incoming;
  }

  private long findPayload(long slot, int bytes) {
    int tray = Raw.getInt(slot + Frame.HEADER_BYTES);
    if (trays != null && tray != SwapBuffers.NONE) {
      return trays.open(tray, bytes);
    }
    Frame.checkLength(bytes, Medium.SHARED_MEMORY.maxPayloadBytes());
    incomingInRing = true;
    return payload(peer, payloadStart(payloadRead, bytes));
  }

  @Override
  public @Nullable Tray keepTray(long payload) {
    return trays == null ? null : trays.keep(payload);
  }

  private boolean isStreamingOut() {
    return slotsWritten - slotsWrittenAtRead > STREAM_FRAMES;
  }

  @Override
  public boolean isStreamingIn() {
    return slotsRead - slotsReadAtWrite > STREAM_FRAMES;
  }

  @Override
  public void skip() {
    int bytes = incomingBytes;
    if (incomingInRing) {
      CacheLines.handBack(incoming.payload, bytes);
      payloadRead = payloadStart(payloadRead, bytes) + Raw.alignUp(bytes, SLOT_BYTES);
    } else if (bytes > IN_SLOT_BYTES && trays != null) {
      trays.skip();
    }
    if (isStreamingIn()) {
      Raw.putLong(slot(peer, slotsRead) + Long.BYTES, 0);
    }
    slotsWrittenAtRead = slotsWritten;
    if (++slotsRead % BATCH_SLOTS == 0 && isStreamingIn()) {
      fetchAhead();
    }
    // In batches, or a writer that waits for room would take this cache line away at each frame.
    if (slotsRead % (SLOTS / 8) == 0 || payloadRead - payloadPublished >= PAYLOAD_BYTES / 8) {
      payloadPublished = payloadRead;
      Raw.putLongRelease(own + PAYLOAD_READ, payloadRead);
      Raw.putLongRelease(own + SLOTS_READ, slotsRead);
    }
  }

  private void drainBell() {
    try {
      peerGone |= socket != null && socket.read(bell.clear()) < 0;
    } catch (IOException e) {
      peerGone = true;
    }
  }

  @Override
  public void publishAborts(long sent, long seen) {
    Raw.putLongRelease(own + ABORTS, sent);
    Raw.putLongRelease(own + ABORTS_SEEN, seen);
    VarHandle.fullFence();
  }

  @Override
  public long abortsSeenByPeer() {
    return Raw.getLongAcquire(peer + ABORTS_SEEN);
  }

  @Override
  public long abortsSentByPeer() {
    return Raw.getLongAcquire(peer + ABORTS);
  }

  private static long slot(long file, long position) {
    return file + SLOTS_START + (position & (SLOTS - 1)) * SLOT_BYTES;
  }

  private static long payload(long file, long position) {
    return file + PAYLOAD_START + (position & (PAYLOAD_BYTES - 1));
  }

  /** Skips the ring's end if the payload would straddle it. */
  private static long payloadStart(long position, int bytes) {
    boolean fits = (position & (PAYLOAD_BYTES - 1)) + bytes <= PAYLOAD_BYTES;
    return fits ? position : Raw.alignUp(position, PAYLOAD_BYTES);
  }

  /** Alternates between 1 and 2, so it differs from the last lap's and from a new file's 0. */
  private static int stamp(long position) {
    return 1 + (int) (position / SLOTS & 1);
  }

  @Override
  public void close() {
    // No abort will follow, so nothing that the peer still reads may count.
    publishAborts(Long.MAX_VALUE, 0);
    files.close();
    peerRegions.close();
    if (trays != null) {
      trays.close();
    }
    if (socket != null) {
      socket.close();
    }
  }
}
