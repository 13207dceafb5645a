package io.tutti.internal.client.trace;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import com.google.common.base.CharMatcher;
import io.tutti.DType;
import io.tutti.ReduceOp;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import org.jspecify.annotations.Nullable;

/**
 * One life of a rank's trace. The file is mapped, so it outlasts a kill and shows the calls that
 * hang. Numbers are little-endian, texts are UTF-8 padded with zeros, and times are {@code
 * System.nanoTime}.
 *
 * <pre>
 * header   | magic | attempt id | world rank, life | pid | job (256) | host (128) | host id (32) |
 *          then, from byte 512, a ring of clock samples: | time | coordinator's less it | round trip |
 * calls    a ring, whose pieces are added as it fills:
 *          | serial | start | end | collective | times |
 *          | group id | bytes | to, from | tag, role, type, reduction, outcome | name (48) | group (40) |
 * </pre>
 */
public final class TraceFormat {
  public static final String SUFFIX = ".trace";

  /** "TUTTITR" and the format's number. */
  static final long MAGIC = 0x315254495454_5554L;

  static final int HEADER_BYTES = 32 << 10;
  static final int SAMPLES_AT = 512;
  static final int SAMPLE_BYTES = 24;
  static final int MOST_SAMPLES = (HEADER_BYTES - SAMPLES_AT) / SAMPLE_BYTES;
  static final int MOST_CALLS = 1 << 16;
  static final int CALL_BYTES = 160;

  // Where a call's words lie. From the label on, they are known before it starts.
  static final int SERIAL = 0;
  static final int START = 8;
  static final int END = 16;
  static final int COLLECTIVE = 24;
  static final int TIMES = 32;
  static final int LABEL = 40;
  static final int BYTES = 48;
  static final int FROM = 60;
  static final int TAG = 64;
  static final int OUTCOME = 71;

  private static final int JOB_BYTES = 256;
  private static final int HOST_BYTES = 128;
  private static final int HOST_ID_BYTES = 32;
  private static final int NAME_BYTES = 48;
  private static final int GROUP_BYTES = 40;

  /** How a call depends on other ranks. */
  public enum Role {
    COLLECTIVE,
    MESSAGE,
    /** Held by the coordinator. */
    MEETING
  }

  public enum Outcome {
    UNFINISHED,
    DONE,
    FAILED
  }

  /** Whose trace it is. */
  public record Owner(
      long attemptId, int rank, int life, long pid, String job, String host, String hostId) {
    void write(ByteBuffer header) {
      header.putLong(MAGIC).putLong(attemptId).putInt(rank).putInt(life).putLong(pid);
      putText(header, job, JOB_BYTES);
      putText(header, host, HOST_BYTES);
      putText(header, hostId, HOST_ID_BYTES);
    }

    /** Reads on from the magic. */
    static Owner read(ByteBuffer header) {
      return new Owner(
          header.getLong(),
          header.getInt(),
          header.getInt(),
          header.getLong(),
          text(header, JOB_BYTES),
          text(header, HOST_BYTES),
          text(header, HOST_ID_BYTES));
    }
  }

  /** At this time, the coordinator's clock was so far ahead, give or take half the round trip. */
  public record Sample(long nanos, long offsetNanos, long roundTripNanos) {}

  /**
   * What a call is. Ranks are world ranks, or {@link #NOBODY}.
   *
   * @param to a message's destination, or a collective's root
   */
  public record Label(
      long groupId,
      long bytes,
      int to,
      int from,
      int tag,
      Role role,
      @Nullable DType type,
      @Nullable ReduceOp reduction,
      String name,
      String group) {
    public static final int NOBODY = -1;

    byte[] encode() {
      ByteBuffer words = ByteBuffer.allocate(CALL_BYTES - LABEL).order(ByteOrder.LITTLE_ENDIAN);
      words.putLong(groupId).putLong(bytes).putInt(to).putInt(from).putInt(tag);
      words.put(code(role)).put(code(type)).put(code(reduction)).put(code(Outcome.UNFINISHED));
      putText(words, name, NAME_BYTES);
      putText(words, group, GROUP_BYTES);
      return words.array();
    }

    static Label read(ByteBuffer words) {
      long groupId = words.getLong();
      long bytes = words.getLong();
      int to = words.getInt();
      int from = words.getInt();
      int tag = words.getInt();
      Role role = requireNonNullElse(choice(words.get(), Role.values()), Role.MEETING);
      DType type = choice(words.get(), DType.values());
      ReduceOp reduction = choice(words.get(), ReduceOp.values());
      words.position(words.position() + 1);
      return new Label(
          groupId,
          bytes,
          to,
          from,
          tag,
          role,
          type,
          reduction,
          text(words, NAME_BYTES),
          text(words, GROUP_BYTES));
    }
  }

  private TraceFormat() {}

  static byte code(@Nullable Enum<?> value) {
    return (byte) (value == null ? 0 : value.ordinal() + 1);
  }

  static <T> @Nullable T choice(byte code, T[] values) {
    return code > 0 && code <= values.length ? values[code - 1] : null;
  }

  /** The encoder stops at the last whole character that fits. */
  private static void putText(ByteBuffer target, String text, int bytes) {
    var unused =
        UTF_8
            .newEncoder()
            .encode(CharBuffer.wrap(text), target.slice(target.position(), bytes), true);
    target.position(target.position() + bytes);
  }

  private static String text(ByteBuffer source, int bytes) {
    byte[] padded = new byte[bytes];
    source.get(padded);
    return CharMatcher.is('\0').trimTrailingFrom(new String(padded, UTF_8));
  }
}
