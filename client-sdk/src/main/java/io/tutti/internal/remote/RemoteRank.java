package io.tutti.internal.remote;

import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.protobuf.UnsafeByteOperations;
import io.tutti.Device;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Event;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.remote.RankStream.Request;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.wire.Transfers;
import java.lang.ref.PhantomReference;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One rank on a worker daemon. */
final class RemoteRank implements RankBackend, RankStream.Listener {
  private static final Logger logger = LoggerFactory.getLogger(RemoteRank.class);

  /** How long a failing rank waits for its worker to take the reason. A frozen one never will. */
  private static final long FAIL_SECONDS = 2;

  private final String job;
  private final int rank;
  private final boolean sameHost;
  private final RankStream stream;
  private final MappedFiles files = new MappedFiles();
  private final Lanes lanes;
  private final Stage stage = new Stage(this::allocateStage);
  private final LentMemory lent = new LentMemory(stage);
  private final ClientWindow window;
  private final Attendant attendant;
  private final StaleViews staleViews = new StaleViews();
  private final Semaphore chunks = new Semaphore(Transfers.WINDOW_CHUNKS, true);
  private final AtomicInteger operations = new AtomicInteger();
  private final Set<RemoteBuffer> buffers = ConcurrentHashMap.newKeySet();
  private final Map<Long, RemoteGroup> groups = new ConcurrentHashMap<>();
  private final AtomicBoolean closed = new AtomicBoolean();

  RemoteRank(WorkerInfo worker, String job, int rank, boolean sameHost) {
    this.job = job;
    this.rank = rank;
    this.sameHost = sameHost;
    this.stream = new RankStream(worker, job, rank, this);
    this.window = new ClientWindow(stream, files, lent, sameHost);
    this.attendant = new Attendant(stream, window);
    this.lanes = new Lanes(stream, files, window, sameHost);
  }

  RankStream stream() {
    return stream;
  }

  CommandRouter newRouter() {
    return new CommandRouter(stream, lanes, attendant);
  }

  LentMemory lent() {
    return lent;
  }

  ClientWindow window() {
    return window;
  }

  Stage stage() {
    return stage;
  }

  private Stage.@Nullable Memory allocateStage() {
    if (!sameHost) {
      return null;
    }
    try {
      RemoteBuffer buffer = allocateNow(Device.cpu(), Stage.BYTES);
      MappedContents mapped = buffer.mapped();
      if (mapped != null) {
        return new Stage.Memory(buffer, mapped);
      }
      buffer.close();
    } catch (TuttiException e) {
      logger.debug("job {} rank {}: small calls go without a stage", job, rank, e);
    }
    return null;
  }

  void tick() {
    stream.tick();
    staleViews.sweep();
  }

  String job() {
    return job;
  }

  @Override
  public Buffer allocate(Device device, long bytes) {
    staleViews.collectIfMany();
    try {
      return allocateNow(device, bytes);
    } catch (TuttiException e) {
      if (!staleViews.collect()) {
        throw e;
      }
      return allocateNow(device, bytes);
    }
  }

  private RemoteBuffer allocateNow(Device device, long bytes) {
    Request request =
        stream.request(
            Command.newBuilder()
                .setAllocate(
                    Command.Allocate.newBuilder().setBytes(bytes).setDevice(device.index())));
    Reply reply = RankStream.await(request);
    Contents mapped =
        sameHost && reply.hasLocation() ? files.map(reply.getLocation(), bytes) : null;
    logger.debug(
        "job {} rank {}: {} bytes on {} are {}",
        job,
        rank,
        bytes,
        device,
        mapped != null ? "mapped from shared memory" : "streamed through gRPC");
    Contents contents =
        mapped != null ? mapped : new StreamedContents(stream, chunks, request.id());
    RemoteBuffer buffer = new RemoteBuffer(this, request.id(), device, bytes, contents);
    buffers.add(buffer);
    return buffer;
  }

  @Override
  public CallerMemory wrap(ByteBuffer buffer) {
    ConfinedBuffers.refuse(buffer);
    return CallerMemory.of(buffer);
  }

  /** Returns the handle by which the worker knows a buffer, which must be open and this rank's. */
  long handleOf(Buffer buffer) {
    if (buffer instanceof RemoteBuffer remote && remote.belongsTo(this)) {
      return remote.handle();
    } else if (buffer instanceof CallerMemory memory) {
      return lent.numberOf(memory);
    }
    throw new IllegalArgumentException(
        "job %s: rank %d was given a tensor of another rank".formatted(job, rank));
  }

  /** Has the worker free a buffer, once these mappings of it are unreachable. */
  void free(RemoteBuffer buffer, long handle, List<PhantomReference<ByteBuffer>> mappings) {
    if (buffers.remove(buffer) && !closed.get()) {
      Runnable free = () -> stream.send(Command.newBuilder().setFreeBuffer(handle).build());
      if (mappings.isEmpty()) {
        free.run();
      } else {
        staleViews.withhold(mappings, buffer.bytes(), free);
      }
    }
  }

  @Override
  public GroupBackend openGroup() {
    Request request = stream.expect();
    // Registered first, since its failure may arrive before the reply does.
    RemoteGroup group = new RemoteGroup(this, request, rank);
    groups.put(request.id(), group);
    stream.send(request, Command.newBuilder().setOpenGroup(Command.Empty.getDefaultInstance()));
    try {
      RankStream.await(request);
    } catch (RuntimeException e) {
      groups.remove(request.id());
      throw e;
    }
    return group;
  }

  void forgetGroup(long handle) {
    groups.remove(handle);
  }

  /**
   * Counts an operation against the worker's limit. The worker checks too, but its refusal would
   * come only in the future, and meanwhile the caller could queue commands without bound.
   */
  void startOperation() {
    if (operations.incrementAndGet() > stream.maxOperations()) {
      endOperation();
      throw new TuttiException(
          ("job %s: rank %d has %d operations in flight, its worker's limit: wait for some, or"
                  + " raise the worker's --max-operations")
              .formatted(job, rank, stream.maxOperations()));
    }
  }

  void endOperation() {
    operations.decrementAndGet();
  }

  @Override
  public void groupFailed(long handle, Failure failure) {
    RemoteGroup group = groups.get(handle);
    if (group != null) {
      group.failure().complete(failure);
    }
  }

  @Override
  public Command.Served serve(Event.Access access) {
    boolean store = access.hasStore();
    byte[] fetched = new byte[access.getFetch()];
    ByteBuffer piece = store ? access.getStore().asReadOnlyByteBuffer() : ByteBuffer.wrap(fetched);
    return Command.Served.newBuilder()
        .setAccess(access.getId())
        .setRefused(!lent.copy(access.getArray(), access.getOffset(), piece, store))
        .setData(UnsafeByteOperations.unsafeWrap(fetched))
        .build();
  }

  @Override
  public void windowHasRequests() {
    attendant.call();
  }

  @Override
  public void lost(String reason) {
    lent.close();
    files.disown();
    groups.values().forEach(group -> group.lost(reason));
  }

  @Override
  public boolean isDraining() {
    return stream.isDraining();
  }

  @Override
  public void noteTrouble(Failure trouble) {
    stream.send(Command.newBuilder().setTrouble(trouble).build());
  }

  @Override
  public void fail(String reason) {
    stream
        .request(Command.newBuilder().setFail(reason))
        .reply()
        .completeOnTimeout(Reply.getDefaultInstance(), FAIL_SECONDS, SECONDS)
        .join();
    stream.lose(reason);
  }

  @Override
  public void close() {
    if (!closed.compareAndSet(false, true)) {
      return;
    }
    lanes.close();
    buffers.forEach(RemoteBuffer::close);
    Reply reply =
        stream
            .request(Command.newBuilder().setDetach(Command.Empty.getDefaultInstance()))
            .reply()
            .join();
    lent.close();
    stream.finish();
    window.close();
    stage.close();
    throwIfUnreported(reply);
  }

  /** Throws the failure in the reply to a close, unless it only says that the rank is gone. */
  void throwIfUnreported(Reply reply) {
    if (reply.hasFailure() && !stream.endedWith(reply.getFailure())) {
      throw Failures.toException(reply.getFailure());
    }
  }
}
