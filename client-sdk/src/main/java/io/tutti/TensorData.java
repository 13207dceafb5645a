package io.tutti;

import static io.tutti.Arguments.given;

import com.google.common.io.ByteArrayDataOutput;
import com.google.common.io.ByteStreams;
import com.google.common.primitives.Bytes;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * An immutable copy, on the Java heap, of a tensor's type, shape and contents. With {@link
 * Codec#tensors} it travels as an object, so the receiver need know nothing of it beforehand.
 */
public final class TensorData {
  private static final int MAX_BYTES = 1 << 30;

  private final DType type;
  private final long[] shape;
  private final byte[] contents;

  private TensorData(DType type, long[] shape, byte[] contents) {
    this.type = type;
    this.shape = shape;
    this.contents = contents;
  }

  /** Copies a tensor of up to 1 GiB, from any device. */
  public static TensorData of(Tensor tensor) {
    long bytes = given(tensor, "the tensor").span().bytes();
    if (bytes > MAX_BYTES) {
      throw new IllegalArgumentException(tensor + " is over 1 GiB: send it as a tensor");
    }
    byte[] contents = new byte[(int) bytes];
    tensor.read(0, ByteBuffer.wrap(contents).order(ByteOrder.LITTLE_ENDIAN));
    return new TensorData(tensor.dtype(), tensor.shape(), contents);
  }

  /** Returns the type of the elements. */
  public DType dtype() {
    return type;
  }

  /** Returns the length of each dimension, outermost first. */
  public long[] shape() {
    return shape.clone();
  }

  /** Returns a new read-only, little-endian view of the contents. */
  public ByteBuffer bytes() {
    return ByteBuffer.wrap(contents).asReadOnlyBuffer().order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Returns a new tensor of the group's rank, with this type, shape and contents. */
  public Tensor toTensor(Group group, Device device) {
    Tensor tensor = given(group, "the group").allocate(device, type, shape);
    tensor.write(0, bytes());
    return tensor;
  }

  /** Compares types, shapes and bits. */
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof TensorData data
        && type == data.type
        && Arrays.equals(shape, data.shape)
        && Arrays.equals(contents, data.contents);
  }

  @Override
  public int hashCode() {
    return Objects.hash(type, Arrays.hashCode(shape), Arrays.hashCode(contents));
  }

  /** Returns, for example, {@code FLOAT32[2, 3]}. */
  @Override
  public String toString() {
    return type + Arrays.toString(shape);
  }

  byte[] encode() {
    ByteArrayDataOutput out = ByteStreams.newDataOutput();
    out.writeUTF(type.name());
    out.writeInt(shape.length);
    for (long length : shape) {
      out.writeLong(length);
    }
    return Bytes.concat(out.toByteArray(), contents);
  }

  static TensorData decode(byte[] encoded) throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(encoded));
    try {
      DType type = DType.valueOf(in.readUTF());
      int dimensions = in.readInt();
      Arguments.checkRange(0, dimensions, in.available() / Long.BYTES, "dimensions");
      long[] shape = new long[dimensions];
      for (int axis = 0; axis < dimensions; axis++) {
        shape[axis] = in.readLong();
      }
      if (Tensor.countOf(type, shape) * type.bytes() != in.available()) {
        throw new IOException(in.available() + " bytes are not a " + type + Arrays.toString(shape));
      }
      return new TensorData(type, shape, in.readAllBytes());
    } catch (IllegalArgumentException e) {
      throw new IOException("the bytes are not a tensor's: " + e.getMessage(), e);
    }
  }
}
