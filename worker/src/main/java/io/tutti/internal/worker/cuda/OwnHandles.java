package io.tutti.internal.worker.cuda;

import com.google.protobuf.ByteString;
import io.tutti.Device;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * What this process has exported. The driver does not open a process's own handles, and its workers
 * have no need to, since they share its contexts.
 */
final class OwnHandles {
  record Place(Device device, long address) {}

  private static final Map<ByteString, Place> PLACES = new ConcurrentHashMap<>();

  private OwnHandles() {}

  static void add(byte[] handle, Place place) {
    PLACES.put(ByteString.copyFrom(handle), place);
  }

  static void remove(byte[] handle) {
    PLACES.remove(ByteString.copyFrom(handle));
  }

  static @Nullable Place find(byte[] handle) {
    return PLACES.get(ByteString.copyFrom(handle));
  }
}
