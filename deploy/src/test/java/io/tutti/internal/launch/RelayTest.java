package io.tutti.internal.launch;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PipedInputStream;
import java.io.PipedOutputStream;
import org.junit.jupiter.api.Test;

final class RelayTest {
  private final ByteArrayOutputStream shown = new ByteArrayOutputStream();
  private final Outlet outlet = new Outlet(shown);

  @Test
  void anUnfinishedLineShowsAndOnlyItsWriterAddsToIt() throws IOException {
    try (PipedOutputStream first = writer();
        PipedOutputStream second = writer()) {
      assertShows(first, "one\n\r10%", "one\n\r10%");
      assertShows(first, "\r20%", "\r20%");
      assertShows(second, "\u00ff\0\r\n", "\n\u00ff\0\r\n");
      assertShows(first, "\r30%\n", "\r30%\n");
      assertShows(second, "Epochs? ", "Epochs? ");
    }
  }

  private PipedOutputStream writer() throws IOException {
    PipedOutputStream writer = new PipedOutputStream();
    Relay.to(outlet, new PipedInputStream(writer));
    return writer;
  }

  private void assertShows(PipedOutputStream writer, String text, String expected)
      throws IOException {
    shown.reset();
    writer.write(text.getBytes(ISO_8859_1));
    writer.flush();
    await().untilAsserted(() -> assertThat(shown.toString(ISO_8859_1)).isEqualTo(expected));
  }
}
