package io.tutti.internal.launch;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One of this process's streams, shared by writers who must never add to each other's lines. */
final class Outlet {
  static final Outlet OUT = new Outlet(new FileOutputStream(FileDescriptor.out));
  static final Outlet ERR = new Outlet(new FileOutputStream(FileDescriptor.err));

  private final OutputStream stream;

  /** Whose line the stream is in the middle of. */
  private @Nullable Object midLine;

  private @Nullable IOException failure;

  Outlet(OutputStream stream) {
    this.stream = stream;
  }

  /**
   * Writes text that holds one character for each byte.
   *
   * @return whether it could
   */
  synchronized boolean write(Object writer, String text) {
    boolean interrupts = midLine != null && !midLine.equals(writer);
    midLine = text.isEmpty() || text.endsWith("\n") ? null : writer;
    try {
      stream.write((interrupts ? "\n" + text : text).getBytes(ISO_8859_1));
      return true;
    } catch (IOException e) {
      failure = e;
      return false;
    }
  }

  /** Ends any unfinished line, so that this process can say something itself. */
  void endLine() {
    write(this, "");
  }

  /** Returns why some output was lost, if any was. */
  synchronized Optional<String> failure() {
    return Optional.ofNullable(failure).map(IOException::getMessage);
  }
}
