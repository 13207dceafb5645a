package io.tutti.internal.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Where a process with no token gets its secret. Equal reader keys show equal secrets. */
final class OwnSecretTest {
  private static final int STARTERS = 8;

  @TempDir Path home;

  @Test
  void thoseWhoStartTogetherAgreeOnOnePrivateFile() throws Exception {
    CyclicBarrier together = new CyclicBarrier(STARTERS);
    Callable<String> start =
        () -> {
          together.await();
          return user(home).readerKey();
        };
    Set<String> keys = new HashSet<>();
    ExecutorService threads = Executors.newFixedThreadPool(STARTERS);
    try {
      for (Future<String> key : threads.invokeAll(Collections.nCopies(STARTERS, start))) {
        keys.add(key.get());
      }
    } finally {
      threads.shutdownNow();
    }

    assertThat(keys).containsExactly(token(Files.readString(file())).readerKey());
    assertThat(keys).doesNotContain(user(home.resolve("other")).readerKey());
    assertThat(file().getParent().toFile().list()).containsExactly("secret");
    assertThat(mode(file())).isEqualTo("rw-------");
    assertThat(mode(file().getParent())).isEqualTo("rwx------");
  }

  @Test
  void aFileThatIsOpenOrDamagedIsRefusedByName() throws IOException {
    user(home);
    Files.setPosixFilePermissions(file(), PosixFilePermissions.fromString("rw-r-----"));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> user(home))
        .withMessageContainingAll(file().toString(), "open to other users");

    PrivateFiles.restrict(file());
    Files.writeString(file(), "");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> user(home))
        .withMessageContainingAll(file().toString(), "64 hex digits");
  }

  @Test
  void withNoWritableHomeOneProcessStillAgreesWithItself() throws IOException {
    Path noFolder = Files.createFile(home.resolve("file"));

    assertThat(user(noFolder).readerKey()).isEqualTo(user(noFolder).readerKey());
    assertThat(user(noFolder).advice()).contains("cannot keep one", "TUTTI_TOKEN");
    assertThatIllegalArgumentException().isThrownBy(user(noFolder)::checkShared);
  }

  @Test
  void aChildInheritsTheSecretButMayNotListenForOtherHostsByIt() {
    Security parent = user(home);
    Map<String, String> variables = new HashMap<>(parent.forChildren());
    variables.put("HOME", home.resolve("other").toString());
    Security child = Security.fromEnvironment(variables);

    assertThat(child.readerKey()).isEqualTo(parent.readerKey());
    assertThatThrownBy(() -> child.checkListen(HostPort.parse("0.0.0.0:0"), "--listen"))
        .hasMessageContaining("TUTTI_TOKEN");
    variables.put("TUTTI_TOKEN", "its own");
    assertThat(Security.fromEnvironment(variables).readerKey())
        .isEqualTo(token("its own").readerKey());
  }

  /**
   * The value is Python's {@code hashlib.pbkdf2_hmac}. Another would need a new protocol version.
   */
  @Test
  void aWordIsStretched() {
    assertThat(Secret.of("its own").hex())
        .isEqualTo("ba84707911694381d5c054bd357a7481d6ef425e27233746c61d027e0f451b44");
  }

  @Test
  void theTokenOpensThePageOnThisHostOnlyAndTheReadersKeyAnywhere() {
    Security security = token("its own");

    assertThat(security.admitsReader("its own", true)).isTrue();
    assertThat(security.admitsReader("its own", false)).isFalse();
    assertThat(security.admitsReader(security.readerKey(), false)).isTrue();
    assertThat(security.admitsReader("", true)).isFalse();
    assertThat(security.isToken(security.readerKey())).isFalse();
  }

  private Path file() {
    return home.resolve(".local/state/tutti/secret");
  }

  private static Security user(Path home) {
    return Security.fromEnvironment(Map.of("HOME", home.toString()));
  }

  private static Security token(String token) {
    return Security.fromEnvironment(Map.of("TUTTI_TOKEN", token));
  }

  private static String mode(Path path) throws IOException {
    return PosixFilePermissions.toString(Files.getPosixFilePermissions(path));
  }
}
