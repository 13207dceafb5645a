package io.tutti;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.MessageLite;
import com.google.protobuf.Parser;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;

/**
 * Turns objects of one type into bytes and back, for {@link Group#objects}. Tutti never uses Java
 * serialization, so a peer can make this rank build only what its codec builds.
 */
// The shaded jar holds this class unchanged, so it can use none of the libraries hidden there.
public interface Codec<T> {
  /** Returns the object's bytes, which Tutti does not change. */
  byte[] encode(T value) throws IOException;

  /** Returns the object that the bytes stand for. It may keep them. */
  T decode(byte[] bytes) throws IOException;

  /** One direction of a codec. */
  @FunctionalInterface
  interface Conversion<A, B> {
    /** Converts one value. */
    B apply(A value) throws IOException;
  }

  /** Returns the codec made of these two functions. */
  static <T> Codec<T> of(Conversion<T, byte[]> encoder, Conversion<byte[], T> decoder) {
    Arguments.given(encoder, "the encoder");
    Arguments.given(decoder, "the decoder");
    return new Codec<>() {
      @Override
      public byte[] encode(T value) throws IOException {
        return encoder.apply(value);
      }

      @Override
      public T decode(byte[] bytes) throws IOException {
        return decoder.apply(bytes);
      }
    };
  }

  /** Returns the codec for byte arrays, as they are. */
  static Codec<byte[]> bytes() {
    return of(value -> value, bytes -> bytes);
  }

  /** Returns the codec for strings, in UTF-8. It refuses lone surrogates and other bytes. */
  static Codec<String> strings() {
    return of(
        value -> Arguments.text(value, "the string").getBytes(UTF_8),
        bytes -> {
          try {
            return UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString();
          } catch (CharacterCodingException e) {
            throw new IOException("the bytes are not UTF-8: send them with Codec.bytes()", e);
          }
        });
  }

  /** Returns the codec for one type of Protocol Buffers message, given its {@code parser()}. */
  static <M extends MessageLite> Codec<M> protobuf(Parser<M> parser) {
    return of(MessageLite::toByteArray, Arguments.given(parser, "the parser")::parseFrom);
  }

  /** Returns the codec for tensors' contents, with their types and shapes. */
  static Codec<TensorData> tensors() {
    return of(TensorData::encode, TensorData::decode);
  }
}
