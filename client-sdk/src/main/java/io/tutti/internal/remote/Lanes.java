package io.tutti.internal.remote;

import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.remote.RankStream.Request;
import io.tutti.internal.wire.Lane;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A rank's lanes. One is opened whenever a call finds none free, up to the limit. */
final class Lanes {
  private static final Logger logger = LoggerFactory.getLogger(Lanes.class);

  private final RankStream stream;
  private final MappedFiles files;
  private final ClientWindow window;

  /** A stack, because the lane used last is the one that the worker still polls. */
  private final Deque<ClientLane> free = new ArrayDeque<>();

  private int unopened;

  Lanes(RankStream stream, MappedFiles files, ClientWindow window, boolean sameHost) {
    this.stream = stream;
    this.files = files;
    this.window = window;
    this.unopened = sameHost ? Lane.MOST_PER_RANK : 0;
  }

  /** Returns a lane for the caller alone, or null if it must use the stream. */
  @Nullable ClientLane take() {
    synchronized (this) {
      if (!free.isEmpty() || unopened == 0) {
        return free.poll();
      }
      unopened--;
    }
    return open();
  }

  synchronized void giveBack(ClientLane lane) {
    free.push(lane);
  }

  /** Lets go of the lanes' mappings. The worker frees their memory with the rank. */
  synchronized void close() {
    unopened = 0;
    free.clear();
  }

  private @Nullable ClientLane open() {
    Request request =
        stream.request(Command.newBuilder().setOpenLane(Command.Empty.getDefaultInstance()));
    Reply reply = request.reply().join();
    MappedContents memory = reply.hasLocation() ? files.map(reply.getLocation(), Lane.BYTES) : null;
    if (memory == null) {
      logger.debug("no lane, so calls go through gRPC. {}", reply.getFailure().getMessage());
      synchronized (this) {
        unopened = 0;
      }
      return null;
    }
    logger.debug("blocking calls go through a lane in {}", reply.getLocation().getFile());
    return new ClientLane(stream, window, request.id(), memory);
  }
}
