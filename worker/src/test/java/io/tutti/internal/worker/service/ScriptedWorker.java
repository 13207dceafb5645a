package io.tutti.internal.worker.service;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.io.MoreFiles;
import io.tutti.Device;
import io.tutti.Receipt;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.WorkerBackend;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;

/** A back end with real shared memory, whose operations end when and how a test says. */
final class ScriptedWorker implements WorkerBackend {
  static final long MAILBOX = 77;
  private static final long HEADER_BYTES = 64;

  /** An operation that the service has started. */
  record Started(List<Call> calls, long times, Thread thread, CompletableFuture<Receipt> end) {
    boolean byLane() {
      return thread.getName().equals("tutti-lane");
    }
  }

  final List<FileBuffer> buffers = new CopyOnWriteArrayList<>();
  final List<ScriptedGroup> groups = new CopyOnWriteArrayList<>();
  final BlockingQueue<String> rankEndings = new LinkedBlockingQueue<>();
  final AtomicInteger openPlans = new AtomicInteger();
  volatile boolean endsAtOnce;
  volatile boolean hidesFiles;
  volatile Runnable onGroupClose = () -> {};

  private final BlockingQueue<Started> started = new LinkedBlockingQueue<>();
  private final Path folder;

  ScriptedWorker() throws IOException {
    folder = Files.createTempDirectory(Hosts.sharedMemoryFolder(), "scripted-worker");
  }

  Started nextStarted() throws InterruptedException {
    Started next = started.poll(60, SECONDS);
    assertThat(next).as("a started operation").isNotNull();
    return next;
  }

  @Override
  public WorkerInfo info() {
    return WorkerInfo.newBuilder().setName("w0").setHostId(Hosts.id()).build();
  }

  @Override
  public RankBackend attach(String job, int rank, long rankId) {
    return new RankBackend() {
      @Override
      public Buffer allocate(Device device, long bytes) {
        FileBuffer buffer = new FileBuffer(device, bytes);
        buffers.add(buffer);
        return buffer;
      }

      @Override
      public GroupBackend openGroup() {
        ScriptedGroup group = new ScriptedGroup();
        groups.add(group);
        return group;
      }

      @Override
      public boolean isDraining() {
        return false;
      }

      @Override
      public void noteTrouble(Failure trouble) {}

      @Override
      public void fail(String reason) {
        rankEndings.add(reason);
      }

      @Override
      public void close() {
        rankEndings.add("closed");
      }
    };
  }

  @Override
  public void close() {
    started.forEach(operation -> operation.end().complete(null));
    try {
      MoreFiles.deleteRecursively(folder);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private CompletableFuture<Receipt> start(List<Call> calls, long times) {
    Started operation =
        new Started(calls, times, Thread.currentThread(), new CompletableFuture<>());
    started.add(operation);
    if (endsAtOnce) {
      operation.end().complete(null);
    }
    return operation.end();
  }

  private static Receipt await(CompletableFuture<Receipt> end) {
    try {
      return end.join();
    } catch (CompletionException e) {
      throw (RuntimeException) e.getCause();
    }
  }

  final class ScriptedGroup implements GroupBackend {
    private final CompletableFuture<Failure> failure = new CompletableFuture<>();

    @Override
    public long mailbox() {
      return MAILBOX;
    }

    @Override
    public void bind(Membership membership, int rank) {}

    @Override
    public PreparedCall prepare(Call call) {
      return new PreparedCall() {
        @Override
        public Receipt run(long timeoutNanos) {
          return await(submit(timeoutNanos));
        }

        @Override
        public CompletableFuture<Receipt> submit(long timeoutNanos) {
          return start(List.of(call), 1);
        }
      };
    }

    @Override
    public CompletableFuture<Receipt> submit(List<Call> calls, long timeoutNanos) {
      return start(calls, 1);
    }

    @Override
    public PlanBackend plan(List<Call> calls) {
      openPlans.incrementAndGet();
      return new PlanBackend() {
        @Override
        public void run(long times, long timeoutNanos) {
          await(start(calls, times));
        }

        @Override
        public CompletableFuture<?> submit(long times, long timeoutNanos) {
          return start(calls, times);
        }

        @Override
        public void close() {
          openPlans.decrementAndGet();
        }
      };
    }

    @Override
    public void abort(Failure cause) {
      failure.complete(cause);
    }

    @Override
    public CompletableFuture<Failure> failure() {
      return failure;
    }

    @Override
    public void close() {
      onGroupClose.run();
    }
  }

  /** A sparse file of its own, so that a huge one costs only the pages that are touched. */
  final class FileBuffer implements Buffer {
    final MemorySegment memory;
    final AtomicInteger copies = new AtomicInteger();
    volatile boolean closed;

    private final Device device;
    private final Path file;
    private final MemorySegment whole;

    FileBuffer(Device device, long bytes) {
      this.device = device;
      try {
        file = Files.createTempFile(folder, "buffer", "");
        try (FileChannel channel = FileChannel.open(file, READ, WRITE)) {
          whole =
              channel.map(FileChannel.MapMode.READ_WRITE, 0, HEADER_BYTES + bytes, Arena.ofAuto());
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      memory = whole.asSlice(HEADER_BYTES);
    }

    boolean isDisowned() {
      return whole.get(JAVA_BYTE, 0) == 1;
    }

    @Override
    public long bytes() {
      return memory.byteSize();
    }

    @Override
    public Device device() {
      return device;
    }

    @Override
    public Optional<Location> location() {
      return device.isCuda()
          ? Optional.empty()
          : Optional.of(new Location(hidesFiles ? folder.resolve("gone") : file, HEADER_BYTES));
    }

    @Override
    public void write(long offset, ByteBuffer source) {
      copies.incrementAndGet();
      memory.asSlice(offset, source.remaining()).asByteBuffer().put(source);
    }

    @Override
    public void read(long offset, ByteBuffer target) {
      copies.incrementAndGet();
      target.put(memory.asSlice(offset, target.remaining()).asByteBuffer());
    }

    @Override
    public void writeArray(long offset, Object array, int from, int count) {
      throw new AssertionError("the service moves bytes only");
    }

    @Override
    public void readArray(long offset, Object array, int from, int count) {
      throw new AssertionError("the service moves bytes only");
    }

    @Override
    public void fill(long offset, long count, int width, long pattern) {
      for (long i = 0; i < count * width; i++) {
        memory.set(JAVA_BYTE, offset + i, (byte) (pattern >>> (8 * (i % width))));
      }
    }

    @Override
    public void close() {
      closed = true;
    }
  }
}
