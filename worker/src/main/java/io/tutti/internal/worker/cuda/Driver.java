package io.tutti.internal.worker.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static jcuda.driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
import static jcuda.driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.tutti.TuttiException;
import io.tutti.internal.rpc.TemporaryFolders;
import io.tutti.internal.worker.memory.Downcalls;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import jcuda.driver.CUdevice;
import jcuda.driver.CUipcMem_flags;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;

/** The driver's calls that need no context, and the door to those that JCuda cannot express. */
final class Driver {
  static final String LIBRARY = "libcuda.so.1";

  /** The size of a {@code CUipcMemHandle}. */
  static final int HANDLE_BYTES = 64;

  /** CUDA 12.0, the first to load the kernels' version of PTX. */
  private static final int OLDEST_VERSION = 12_000;

  private static final int NAME_BYTES = 256;
  private static final String TEMPORARY_FOLDER = "java.io.tmpdir";

  private static boolean bindingLoaded;

  /** What is known of a GPU before it is opened. */
  record Model(String name, long memoryBytes, int major, int minor) {}

  /** Bound when first used, since most hosts have no driver. */
  @SuppressWarnings("restricted")
  private static final class Foreign {
    static final SymbolLookup SYMBOLS = SymbolLookup.libraryLookup(LIBRARY, Arena.global());

    /** Replaced whole, since a virtual thread may not wait for a lock with a context current. */
    static volatile Map<String, MemorySegment> found = Map.of();

    /** On x86-64 these travel in registers, so a function that takes fewer ignores the rest. */
    static final MethodHandle BY_WORDS =
        Linker.nativeLinker()
            .downcallHandle(
                FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));

    static final MethodHandle BY_HANDLE =
        Linker.nativeLinker()
            .downcallHandle(
                FunctionDescriptor.of(
                    JAVA_INT,
                    JAVA_LONG,
                    MemoryLayout.structLayout(MemoryLayout.sequenceLayout(HANDLE_BYTES, JAVA_BYTE)),
                    JAVA_INT));

    static MemorySegment find(String function) {
      MemorySegment symbol = found.get(function);
      if (symbol == null) {
        symbol = SYMBOLS.findOrThrow(function);
        Map<String, MemorySegment> more = new HashMap<>(found);
        more.put(function, symbol);
        found = more;
      }
      return symbol;
    }
  }

  private Driver() {}

  /** Returns the GPUs by ordinal, or throws why there are none. */
  static List<Model> discover() {
    loadBinding();
    int[] answer = new int[1];
    check("cuInit", JCudaDriver.cuInit(0));
    check("cuDriverGetVersion", JCudaDriver.cuDriverGetVersion(answer));
    if (answer[0] < OLDEST_VERSION) {
      throw new TuttiException(
          "its NVIDIA driver is for CUDA %d.%d; install release 525 or later, for CUDA 12"
              .formatted(answer[0] / 1000, answer[0] % 1000 / 10));
    }
    check("cuDeviceGetCount", JCudaDriver.cuDeviceGetCount(answer));
    List<Model> models = new ArrayList<>();
    for (int ordinal = 0; ordinal < answer[0]; ordinal++) {
      CUdevice device = device(ordinal);
      byte[] name = new byte[NAME_BYTES];
      long[] bytes = new long[1];
      check("cuDeviceGetName", JCudaDriver.cuDeviceGetName(name, name.length, device));
      check("cuDeviceTotalMem", JCudaDriver.cuDeviceTotalMem(bytes, device));
      models.add(
          new Model(
              MemorySegment.ofArray(name).getString(0),
              bytes[0],
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device),
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)));
    }
    return models;
  }

  private static int attribute(int attribute, CUdevice device) {
    int[] answer = new int[1];
    check("cuDeviceGetAttribute", JCudaDriver.cuDeviceGetAttribute(answer, attribute, device));
    return answer[0];
  }

  /** Takes any {@code CUcontext}. */
  static int ordinalOf(long context) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment answer = arena.allocate(JAVA_LONG);
      check("cuCtxPushCurrent", call("cuCtxPushCurrent_v2", context));
      int result = call("cuCtxGetDevice", answer.address());
      int ordinal = answer.get(JAVA_INT, 0);
      call("cuCtxPopCurrent_v2", answer.address());
      check("cuCtxGetDevice", result);
      return ordinal;
    }
  }

  /** Calls a function whose arguments, at most four, are all integers or addresses. */
  @CanIgnoreReturnValue
  static int call(String function, long... arguments) {
    MemorySegment symbol = Foreign.find(function);
    long[] words = Arrays.copyOf(arguments, 4);
    return (int)
        Downcalls.call(
            () ->
                (int) Foreign.BY_WORDS.invokeExact(symbol, words[0], words[1], words[2], words[3]));
  }

  /** Opens another process's memory in the current context, and writes its address. */
  static int openHandle(long result, byte[] handle) {
    MemorySegment symbol = Foreign.find("cuIpcOpenMemHandle_v2");
    MemorySegment value = MemorySegment.ofArray(handle);
    int flags = CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
    return (int)
        Downcalls.call(() -> (int) Foreign.BY_HANDLE.invokeExact(symbol, result, value, flags));
  }

  static CUdevice device(int ordinal) {
    CUdevice device = new CUdevice();
    check("cuDeviceGet", JCudaDriver.cuDeviceGet(device, ordinal));
    return device;
  }

  /**
   * JCuda unpacks its library into the temporary folder under a fixed name, and loads whatever it
   * finds there: another worker's half-written file, or another user's. So for that moment it is
   * shown a private folder, which lasts until exit in case other code saw it too.
   */
  private static synchronized void loadBinding() {
    if (bindingLoaded) {
      return;
    }
    String shared = System.getProperty(TEMPORARY_FOLDER);
    try {
      Path parent =
          TemporaryFolders.forLibraries()
              .orElseThrow(() -> new IOException(TemporaryFolders.problem()));
      File folder = Files.createTempDirectory(parent, "tutti-jcuda-").toFile();
      folder.deleteOnExit();
      System.setProperty(TEMPORARY_FOLDER, folder.getPath());
      MethodHandles.lookup().ensureInitialized(JCudaDriver.class);
      bindingLoaded = true;
      try (var libraries = Files.newDirectoryStream(folder.toPath(), "libJCuda*")) {
        for (var library : libraries) {
          Files.delete(library);
        }
      }
    } catch (IOException | IllegalAccessException e) {
      throw new TuttiException("JCuda cannot be unpacked: " + e, e);
    } finally {
      System.setProperty(TEMPORARY_FOLDER, shared);
    }
  }

  private static void check(String call, int result) {
    if (result != CUresult.CUDA_SUCCESS) {
      throw new TuttiException(describe(call, result));
    }
  }

  static String describe(String call, int result) {
    return call + " gave " + CUresult.stringFor(result);
  }
}
