package io.tutti.internal.remote;

import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.remote.ClientLane.Posted;
import io.tutti.internal.remote.RankStream.Request;
import io.tutti.internal.wire.Lane;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A rank's lanes. Another is opened whenever all hold blocking calls, up to the limit. */
final class Lanes {
  private static final Logger logger = LoggerFactory.getLogger(Lanes.class);

  private final RankStream stream;
  private final MappedFiles files;
  private final ClientWindow window;

  // Guarded by this.
  private final List<ClientLane> lanes = new ArrayList<>();
  private @Nullable Posted lastSubmitted;
  private int unopened;

  Lanes(RankStream stream, MappedFiles files, ClientWindow window, boolean sameHost) {
    this.stream = stream;
    this.files = files;
    this.window = window;
    this.unopened = sameHost ? Lane.MOST_PER_RANK : 0;
  }

  /** Queues an operation behind those submitted so far, or returns null if the stream must. */
  @Nullable Posted post(EncodedOperation encoded, boolean submitted) {
    if (encoded.bytes.length > Lane.MOST_COMMAND_BYTES || stream.hasEnded()) {
      return null;
    }
    while (true) {
      synchronized (this) {
        for (ClientLane lane : lanes) {
          if (!lane.isBlocked()) {
            return post(lane, encoded, submitted);
          }
        }
        if (unopened == 0) {
          return null;
        }
        unopened--;
      }
      open();
    }
  }

  private @Nullable Posted post(ClientLane lane, EncodedOperation encoded, boolean submitted) {
    if (lastSubmitted != null && lastSubmitted.mayBeOvertakenIn(lane)) {
      return null;
    }
    Posted posted = lane.post(encoded, submitted);
    lastSubmitted = submitted && posted != null ? posted : lastSubmitted;
    return posted;
  }

  /** Has the stream tell of all that is unfinished, and lets go of the lanes' mappings. */
  void close() {
    List<ClientLane> open;
    synchronized (this) {
      open = List.copyOf(lanes);
      lanes.clear();
      lastSubmitted = null;
      unopened = 0;
    }
    open.forEach(ClientLane::stopPolling);
  }

  private void open() {
    Request request =
        stream.request(Command.newBuilder().setOpenLane(Command.Empty.getDefaultInstance()));
    Reply reply = request.reply().join();
    MappedContents memory = reply.hasLocation() ? files.map(reply.getLocation(), Lane.BYTES) : null;
    synchronized (this) {
      if (memory == null) {
        logger.debug("no lane, so calls go through gRPC. {}", reply.getFailure().getMessage());
        unopened = 0;
      } else {
        logger.debug("calls go through a lane in {}", reply.getLocation().getFile());
        lanes.add(new ClientLane(stream, window, request.id(), memory));
      }
    }
  }
}
