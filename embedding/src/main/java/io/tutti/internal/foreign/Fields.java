package io.tutti.internal.foreign;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.tutti.internal.worker.memory.Raw;
import java.io.ByteArrayOutputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * A list of byte strings in the program's memory, read in order. Numbers and truth values are text.
 *
 * <pre>
 * | length, in 8 bytes | bytes | ... | -1 |
 * </pre>
 */
final class Fields {
  private static final long END = -1;

  private long address;

  private Fields(long address) {
    this.address = address;
  }

  static Fields at(long address) {
    return new Fields(address);
  }

  /** Anything but a byte array stands for its text. */
  static byte[] encode(List<?> fields) {
    ByteArrayOutputStream encoded = new ByteArrayOutputStream();
    for (Object field : fields) {
      byte[] bytes = field instanceof byte[] raw ? raw : field.toString().getBytes(UTF_8);
      encoded.writeBytes(word(bytes.length));
      encoded.writeBytes(bytes);
    }
    encoded.writeBytes(word(END));
    return encoded.toByteArray();
  }

  /** Copies bytes to the program if there is room for them, and returns how many they are. */
  static long copy(byte[] bytes, long address, long room) {
    if (bytes.length <= room) {
      MemorySegment.copy(bytes, 0, Raw.ALL, JAVA_BYTE, address, bytes.length);
    }
    return bytes.length;
  }

  byte[] bytes() {
    long length = length();
    byte[] bytes = Raw.ALL.asSlice(address + Long.BYTES, length).toArray(JAVA_BYTE);
    address += Long.BYTES + length;
    return bytes;
  }

  String text() {
    return new String(bytes(), UTF_8);
  }

  long number() {
    return Long.parseLong(text());
  }

  List<String> rest() {
    List<String> rest = new ArrayList<>();
    while (length() != END) {
      rest.add(text());
    }
    return rest;
  }

  private long length() {
    return Raw.ALL.get(JAVA_LONG_UNALIGNED, address);
  }

  private static byte[] word(long value) {
    return ByteBuffer.allocate(Long.BYTES).order(LITTLE_ENDIAN).putLong(value).array();
  }
}
