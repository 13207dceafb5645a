package io.tutti;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.google.protobuf.Timestamp;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

final class CodecTest {
  @Test
  void stringsAndMessagesComeBackEqual() throws IOException {
    assertThat(Codec.strings().decode(Codec.strings().encode("größe ✓"))).isEqualTo("größe ✓");
    Codec<Timestamp> codec = Codec.protobuf(Timestamp.parser());
    Timestamp message = Timestamp.newBuilder().setSeconds(7).build();
    assertThat(codec.decode(codec.encode(message))).isEqualTo(message);
  }

  @Test
  void stringsAreNeverChanged() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Codec.strings().encode("a\ud800"))
        .withMessageContaining("surrogate");
    assertThatIOException().isThrownBy(() -> Codec.strings().decode(new byte[] {'a', -1}));
  }

  @Test
  void tensorContentsComeBackEqual() throws IOException {
    byte[] encoded = tensor("INT16", 2, 12, 2, 3);
    TensorData data = Codec.tensors().decode(encoded);
    assertThat(data).hasToString("INT16[2, 3]");
    assertThat(data.bytes().remaining()).isEqualTo(12);
    assertThat(Codec.tensors().encode(data)).isEqualTo(encoded);
  }

  @Test
  void damagedTensorContentsAreRefused() throws IOException {
    List<byte[]> damaged =
        List.of(
            new byte[0],
            Arrays.copyOf(tensor("INT16", 1, 0, 0), 12),
            tensor("COMPLEX", 1, 8, 1),
            tensor("INT16", 1, 5, 2),
            tensor("INT16", -1, 2),
            tensor("INT16", Integer.MAX_VALUE, 2),
            tensor("INT16", 2, 2, -1, -1),
            tensor("INT16", 2, 0, 1L << 32, 1L << 32));
    for (byte[] bytes : damaged) {
      assertThatIOException().isThrownBy(() -> Codec.tensors().decode(bytes));
    }
  }

  private static byte[] tensor(String type, int dimensions, int contentBytes, long... shape)
      throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    out.writeUTF(type);
    out.writeInt(dimensions);
    for (long length : shape) {
      out.writeLong(length);
    }
    out.write(new byte[contentBytes]);
    return bytes.toByteArray();
  }
}
