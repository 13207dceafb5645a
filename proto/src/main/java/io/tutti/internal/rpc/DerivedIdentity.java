package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.primitives.Bytes;
import java.io.ByteArrayInputStream;
import java.math.BigInteger;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.SecureRandom;
import java.security.Signature;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.ECGenParameterSpec;
import java.security.spec.NamedParameterSpec;
import java.util.Base64;
import java.util.HexFormat;
import javax.security.auth.x500.X500Principal;

/**
 * A fresh key, and its certificate from an authority that the secret alone determines. So all who
 * know the secret trust each other, and nobody else.
 *
 * <p>The authority signs by Ed25519, whose keys and signatures are the same in every JVM. The fresh
 * key is P-256, since gRPC for Python and C++ shakes hands with no Ed25519 key. The JDK does all of
 * the cryptography, but cannot write a certificate, so RFC 5280's fields are laid out here.
 */
record DerivedIdentity(PrivateKey key, Certificate certificate, Certificate authority) {
  /** The name in every certificate, which clients in other languages must be told to expect. */
  private static final String HOST_NAME = "tutti";

  private static final X500Principal AUTHORITY = new X500Principal("CN=Tutti cluster");
  private static final X500Principal MEMBER = new X500Principal("CN=" + HOST_NAME);

  private static final int INTEGER = 0x02;
  private static final int BIT_STRING = 0x03;
  private static final int OCTET_STRING = 0x04;
  private static final int UTC_TIME = 0x17;
  private static final int GENERALIZED_TIME = 0x18;
  private static final int SEQUENCE = 0x30;
  private static final int DNS_NAME = 0x82;
  private static final int EXTENSIONS = 0xa3;

  private static final byte[] VERSION_3 = hex("a003020102");
  private static final byte[] ED25519 = hex("300506032b6570");
  private static final byte[] IS_AN_AUTHORITY = hex("300f0603551d130101ff040530030101ff");
  private static final byte[] SIGNS_CERTIFICATES = hex("300e0603551d0f0101ff040403020204");
  private static final byte[] ALTERNATIVE_NAMES = hex("0603551d11");

  /** No host's clock can be so wrong as to matter. */
  private static final byte[] ALWAYS_VALID =
      der(SEQUENCE, text(UTC_TIME, "700101000000Z"), text(GENERALIZED_TIME, "99991231235959Z"));

  static DerivedIdentity of(Secret secret) throws GeneralSecurityException {
    KeyPair signer = keysFromSeed(secret.derive("authority"));
    KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
    generator.initialize(new ECGenParameterSpec("secp256r1"));
    KeyPair own = generator.generateKeyPair();
    byte[] names = der(OCTET_STRING, der(SEQUENCE, text(DNS_NAME, HOST_NAME)));
    long serial = Protocol.randomId() >>> 1 | 2;
    return new DerivedIdentity(
        own.getPrivate(),
        issue(signer, serial, MEMBER, own.getPublic(), der(SEQUENCE, ALTERNATIVE_NAMES, names)),
        issue(signer, 1, AUTHORITY, signer.getPublic(), IS_AN_AUTHORITY, SIGNS_CERTIFICATES));
  }

  /** Returns the key, its certificate and the authority's, which one file may hold together. */
  String pem() throws GeneralSecurityException {
    return pem("PRIVATE KEY", key.getEncoded())
        + pem("CERTIFICATE", certificate.getEncoded())
        + pem("CERTIFICATE", authority.getEncoded());
  }

  private static String pem(String label, byte[] encoded) {
    String lines = Base64.getMimeEncoder(64, new byte[] {'\n'}).encodeToString(encoded);
    return "-----BEGIN " + label + "-----\n" + lines + "\n-----END " + label + "-----\n";
  }

  /** An Ed25519 private key is the 32 bytes that its generator draws (RFC 8032, 5.1.5). */
  private static KeyPair keysFromSeed(byte[] seed) throws GeneralSecurityException {
    KeyPairGenerator generator = KeyPairGenerator.getInstance("Ed25519");
    generator.initialize(
        NamedParameterSpec.ED25519,
        new SecureRandom() {
          private static final long serialVersionUID = 1;

          @Override
          public void nextBytes(byte[] drawn) {
            System.arraycopy(seed, 0, drawn, 0, drawn.length);
          }
        });
    return generator.generateKeyPair();
  }

  private static Certificate issue(
      KeyPair signer, long serial, X500Principal subject, PublicKey key, byte[]... extensions)
      throws GeneralSecurityException {
    byte[] fields =
        der(
            SEQUENCE,
            VERSION_3,
            der(INTEGER, BigInteger.valueOf(serial).toByteArray()),
            ED25519,
            AUTHORITY.getEncoded(),
            ALWAYS_VALID,
            subject.getEncoded(),
            key.getEncoded(),
            der(EXTENSIONS, der(SEQUENCE, extensions)));
    Signature signature = Signature.getInstance("Ed25519");
    signature.initSign(signer.getPrivate());
    signature.update(fields);
    byte[] signed = der(SEQUENCE, fields, ED25519, der(BIT_STRING, new byte[1], signature.sign()));
    return CertificateFactory.getInstance("X.509")
        .generateCertificate(new ByteArrayInputStream(signed));
  }

  /** Encodes a value of under 64 KiB. */
  private static byte[] der(int tag, byte[]... parts) {
    byte[] content = Bytes.concat(parts);
    int length = content.length;
    String header = length < 0x80 ? "%02x%02x" : length < 0x100 ? "%02x81%02x" : "%02x82%04x";
    return Bytes.concat(hex(header.formatted(tag, length)), content);
  }

  private static byte[] text(int tag, String text) {
    return der(tag, text.getBytes(US_ASCII));
  }

  private static byte[] hex(String digits) {
    return HexFormat.of().parseHex(digits);
  }
}
