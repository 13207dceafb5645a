package io.tutti.internal.client.join;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.net.InetAddresses;
import java.net.InetAddress;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The hosts are made up: nothing here resolves a name or connects. */
final class MasterHostTest {
  private static final List<InetAddress> HEAD = host("192.0.2.1", "198.51.100.1");
  private static final List<InetAddress> OTHER = host("192.0.2.2", "198.51.100.2");

  private final String label = new MasterHost("localhost", addresses("127.0.0.1"), HEAD).label();

  @Test
  void aLabelListsTheAddressesThatOtherHostsMayKnow() {
    assertThat(label).isEqualTo("localhost,172.17.0.1,192.0.2.1,198.51.100.1");
  }

  @Test
  void everySpellingOfTheHostAnswersToItsLabel() {
    assertThat(
            List.of(
                new MasterHost("::1", addresses("::1"), HEAD),
                new MasterHost("head", addresses("127.0.1.1"), HEAD),
                new MasterHost("head", addresses("192.0.2.1"), OTHER),
                new MasterHost("198.51.100.1", addresses("198.51.100.1"), OTHER)))
        .allMatch(master -> master.answersTo(label));
  }

  @Test
  void anotherHostDoesNotThoughItSharesLoopbackAndDockersAddress() {
    assertThat(
            List.of(
                new MasterHost("localhost", addresses("127.0.0.1"), OTHER),
                new MasterHost("other", addresses("192.0.2.2"), OTHER),
                new MasterHost("other", addresses("192.0.2.2"), HEAD),
                new MasterHost("other", List.of(), HEAD)))
        .noneMatch(master -> master.answersTo(label));
  }

  @Test
  void oneNameIsEnoughBehindNatOrWhereItDoesNotResolve() {
    String named = new MasterHost("head", addresses("127.0.1.1"), HEAD).label();

    assertThat(new MasterHost("head", addresses("203.0.113.1"), OTHER).answersTo(named)).isTrue();
    assertThat(new MasterHost("head", List.of(), OTHER).answersTo(named)).isTrue();
  }

  private static List<InetAddress> host(String first, String second) {
    return addresses("127.0.0.1", "::1", "fe80::1", "172.17.0.1", first, second);
  }

  private static List<InetAddress> addresses(String... literals) {
    return Stream.of(literals).map(InetAddresses::forString).toList();
  }
}
