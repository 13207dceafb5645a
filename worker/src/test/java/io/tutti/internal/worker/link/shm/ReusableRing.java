package io.tutti.internal.worker.link.shm;

import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.worker.link.transport.Tray;
import io.tutti.internal.worker.memory.Mapping;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.lang.reflect.Field;

/** One end of a link that starts afresh on the same memory, since files are slow to make. */
public final class ReusableRing implements AutoCloseable {
  /** Up to the end of the slots. */
  private static final int HEAD_BYTES = 4096 + 64 * 1024;

  private final long id = Protocol.randomId();
  private final SharedFolder folder = new SharedFolder(id);
  private final LinkFiles peerFiles = LinkFiles.create(folder, 1);
  private final LinkFiles files = LinkFiles.create(folder, 2);
  private final Mapping ownTray = Mapping.anonymous(Tray.BYTES);
  private final Mapping peerTray = Mapping.anonymous(Tray.BYTES);
  private final Field trays = RingTransport.class.getDeclaredField("trays");

  public ReusableRing() throws IOException, NoSuchFieldException {
    files.agree(files.mapPeer(id, peerFiles.ring().id(), 1));
    // The files yield their trays only once, so each transport is handed others.
    files.takeSwapBuffers().close();
    trays.setAccessible(true);
  }

  /** Returns a transport that has read and written nothing. It must not be closed. */
  public RingTransport restart() throws IllegalAccessException {
    Raw.ALL.asSlice(peerFile(), HEAD_BYTES).fill((byte) 0);
    RingTransport transport = new RingTransport(files, null);
    trays.set(transport, new SwapBuffers(ownTray, peerTray));
    return transport;
  }

  /** Returns the address of the file that the transport reads. */
  public long peerFile() {
    return files.incoming();
  }

  /** Returns whether a range lies within the peer's file or a tray. */
  public boolean holds(long address, int bytes) {
    return within(peerFile(), RingTransport.FILE_BYTES, address, bytes)
        || within(ownTray.address(), Tray.BYTES, address, bytes)
        || within(peerTray.address(), Tray.BYTES, address, bytes);
  }

  private static boolean within(long start, int length, long address, int bytes) {
    return bytes >= 0 && address >= start && address + bytes <= start + length;
  }

  @Override
  public void close() {
    ownTray.unmap();
    peerTray.unmap();
    files.close();
    peerFiles.close();
    folder.close();
  }
}
