package io.tutti.internal.client.join;

import static java.util.Optional.empty;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.google.common.base.Splitter;
import com.google.common.collect.Lists;
import io.tutti.internal.client.join.JoinSettings.Master;
import io.tutti.internal.client.join.JoinSettings.Published;
import io.tutti.internal.client.join.JoinSettings.Service;
import io.tutti.internal.client.session.RankSession.Identity;
import io.tutti.internal.rpc.HostPort;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Only reads settings: nothing here connects to anything. */
final class JoinSettingsTest {
  private static final JoinOverrides NO_OPTIONS =
      new JoinOverrides(empty(), empty(), empty(), empty(), empty(), empty(), empty(), empty());
  private static final String PAIR = "RANK=0;WORLD_SIZE=2;";
  private static final String SERVICE = "TUTTI_COORDINATOR=localhost:1;";

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          RANK= 2 ;WORLD_SIZE= 4                                                   | default    | 0
          RANK=2;WORLD_SIZE=4;TORCHELASTIC_RUN_ID=r7;TORCHELASTIC_RESTART_COUNT=3  | r7         | 3
          RANK=2;WORLD_SIZE=4;TORCHELASTIC_RUN_ID=none                             | default    | 0
          RANK=2;WORLD_SIZE=4;TORCHELASTIC_RUN_ID=r7;TUTTI_JOB=j;TUTTI_ATTEMPT=5   | j          | 5
          RANK=2;WORLD_SIZE=4;SLURM_PROCID=0;SLURM_NTASKS=1                        | default    | 0
          OMPI_COMM_WORLD_RANK=2;OMPI_COMM_WORLD_SIZE=4;PMIX_NAMESPACE=n@1;RANK=   | n@1        | 0
          PMI_RANK=2;PMI_SIZE=4                                                    | default    | 0
          PMI_ID=2;WORLD_SIZE=4                                                    | default    | 0
          MV2_COMM_WORLD_RANK=2;MV2_COMM_WORLD_SIZE=4;MPIRUN_ID=88                 | 88         | 0
          JSM_NAMESPACE_RANK=2;JSM_NAMESPACE_SIZE=4;PMIX_RANK=2;PMIX_NAMESPACE=n   | n          | 0
          FLUX_TASK_RANK=2;FLUX_JOB_SIZE=4;FLUX_JOB_ID=f1;SLURM_PROCID=0;SLURM_NTASKS=1 | f1    | 0
          PALS_RANKID=2;PALS_APID=p;WORLD_SIZE=4                                   | p          | 0
          ALPS_APP_PE=2;ALPS_APP_ID=5;WORLD_SIZE=4                                 | 5          | 0
          PMIX_RANK=2;PMIX_NAMESPACE=n;WORLD_SIZE=4;SLURM_PROCID=0;SLURM_NTASKS=1  | n          | 0
          SLURM_PROCID=2;SLURM_NTASKS=4;SLURM_JOB_ID=9;SLURM_STEP_ID=1             | slurm-9.1  | 0
          SLURM_PROCID=2;SLURM_NTASKS=4;SLURM_JOB_ID=9                             | slurm-9.0  | 0
          SLURM_PROCID=2;SLURM_NTASKS=4;PMIX_RANK=2;PMIX_NAMESPACE=slurm.pmix.9.1  | default    | 0
          SLURM_PROCID=2;SLURM_NTASKS=4;PALS_RANKID=2;PALS_APID=9.1                | default    | 0
          SLURM_PROCID=2;SLURM_NTASKS=4;SLURM_STEP_ID=1;ALPS_APP_PE=2;ALPS_APP_ID=5 | default   | 0
          SLURM_PROCID=2;SLURM_NTASKS=4;WORLD_SIZE=4                               | default    | 0
          SLURM_PROCID=2;SLURM_NTASKS=8;SLURM_STEP_NUM_TASKS=4;SLURM_RESTART_COUNT=1 | default  | 1
          JOB_COMPLETION_INDEX=2;WORLD_SIZE=4                                      | default    | 0
          JOB_COMPLETION_INDEX=2;WORLD_SIZE=4;TUTTI_PORT=tcp://10.0.0.9:29400      | default    | 0
          JOB_COMPLETION_INDEX=2;WORLD_SIZE=4;SLURM_JOB_ID=9;SLURM_PROCID=0;SLURM_NTASKS=1 | default | 0
          RANK=2;WORLD_SIZE=4;GROUP_WORLD_SIZE=2;TORCHELASTIC_RESTART_COUNT=3      | default    | 0
          RANK=2;WORLD_SIZE=4;LOCAL_WORLD_SIZE=2;TORCHELASTIC_RESTART_COUNT=3      | default    | 0
          RANK=2;WORLD_SIZE=4;LOCAL_WORLD_SIZE=4;TORCHELASTIC_RESTART_COUNT=3      | default    | 3
          """)
  void eachLauncherGivesRankTwoOfFour(String variables, String job, int attempt) {
    assertThat(resolve("TUTTI_RENDEZVOUS=file:///a;" + variables).identity())
        .extracting(Identity::job, Identity::attempt, Identity::size, Identity::rank)
        .containsExactly(job, attempt, 4, 2);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          RANK=0;WORLD_SIZE=1;OMPI_COMM_WORLD_RANK=0;OMPI_COMM_WORLD_SIZE=2 | OMPI_COMM_WORLD_SIZE=2), but RANK=0, WORLD_SIZE=1
          RANK=0;WORLD_SIZE=1;LOCAL_RANK=0;TUTTI_JOB=j;PMIX_RANK=1          | PMIX_RANK=1
          RANK=0;WORLD_SIZE=1;SLURM_PROCID=0;SLURM_NTASKS=2;SLURM_JOB_ID=9;SLURM_STEP_ID=0 | SLURM_NTASKS=2
          WORLD_SIZE=1;PMI_RANK=0;PMI_SIZE=2                                | WORLD_SIZE is 1, but PMI_SIZE is 2
          WORLD_SIZE=8;SLURM_PROCID=0;SLURM_NTASKS=1                        | WORLD_SIZE is 8, but SLURM_NTASKS is 1
          WORLD_SIZE=1;PALS_RANKID=0;PALS_LOCAL_SIZE=2                      | PALS_LOCAL_SIZE=2
          PMIX_NAMESPACE=n;PMIX_RANK=0                                      | PMIX_RANK is set, but WORLD_SIZE
          HOROVOD_RANK=0;HOROVOD_SIZE=2                                     | HOROVOD_SIZE=2), but Tutti does not know
          MPIRUN_RANK=1;MPIRUN_NPROCS=2                                     | MPIRUN_RANK=1
          SLURM_PROCID=0;SLURM_NTASKS=1;MPI_RANKID=0;MPI_NRANKS=2           | MPI_NRANKS=2
          """)
  void oneOfSeveralNeverGoesOnAlone(String variables, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> resolve(variables))
        .withMessageContaining(message);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "RANK=0;WORLD_SIZE=1;TORCHELASTIC_RUN_ID=none;OMPI_COMM_WORLD_RANK=1;OMPI_COMM_WORLD_SIZE=2",
        "RANK=0;WORLD_SIZE=1;SLURM_PROCID=0;SLURM_NTASKS=4;SLURM_JOB_ID=9",
        "SLURM_PROCID=0;SLURM_NTASKS=4;SLURM_JOB_ID=9",
        "SLURM_NTASKS=4;SLURM_JOB_ID=9",
        "SLURM_PROCID=0;SLURM_NTASKS=4;SLURM_JOB_ID=9;SLURM_STEP_ID=4294967290",
        "SLURM_PROCID=0;SLURM_NTASKS=4;SLURM_JOB_ID=9;SLURM_STEP_ID=-5",
        "MASTER_PORT=tcp://10.0.0.9:6379;TUTTI_PORT=tcp://10.0.0.8:29400",
        "RANK=0;WORLD_SIZE=1;TUTTI_LAUNCH=1f;PMI_RANK=1;PMI_SIZE=2",
        "OMPI_COMM_WORLD_RANK=0;OMPI_COMM_WORLD_SIZE=1;SLURM_PROCID=3;SLURM_NTASKS=4",
        "JOB_COMPLETION_INDEX=0;WORLD_SIZE=1",
        "LORA_RANK=8;BATCH_SIZE=32;NODE_RANK=first"
      })
  void aJobOfOneIsOneWhereNothingSaysOtherwise(String variables) {
    assertThat(resolve(variables).identity().size()).isEqualTo(1);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          TORCHELASTIC_RUN_ID=none;MASTER_PORT=@
          TORCHELASTIC_RUN_ID=r@
          TORCHELASTIC_RUN_ID=none;MASTER_PORT=5;LOCAL_WORLD_SIZE=2;TORCHELASTIC_ERROR_FILE=/tmp/t/none_@/attempt_#/#/error.json
          OMPI_COMM_WORLD_RANK=#;OMPI_COMM_WORLD_SIZE=2;PMIX_NAMESPACE=n@
          SLURM_PROCID=#;SLURM_NTASKS=2;SLURM_JOB_ID=9;SLURM_STEP_ID=@
          FLUX_TASK_RANK=#;FLUX_JOB_SIZE=2;FLUX_JOB_ID=f@
          """)
  void launchesHaveTheirOwnNamesAndMarksWhichTheirRanksShare(String template) {
    for (String chosen : List.of("", "TUTTI_JOB=j;")) {
      String variables = SERVICE + chosen + "RANK=#;WORLD_SIZE=2;" + template;
      Identity first = resolve(variables.replace('@', '7').replace('#', '0')).identity();
      Identity peer = resolve(variables.replace('@', '7').replace('#', '1')).identity();
      Identity other = resolve(variables.replace('@', '8').replace('#', '1')).identity();

      assertThat(first.job()).isEqualTo(peer.job());
      assertThat(first.launch()).isEqualTo(peer.launch());
      assertThat(differ(first, other)).isTrue();
      assertThat(first.job().equals(other.job())).isEqualTo(!chosen.isEmpty());
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "PMI_RANK=#;PMI_SIZE=2;PALS_RANKID=#;PALS_APID=p@",
        "RANK=#;WORLD_SIZE=2;PMIX_RANK=#;PMIX_NAMESPACE=n@"
      })
  void aLauncherFurtherOutThatTellsNoSizeStillKeepsLaunchesApart(String template) {
    String variables = "MASTER_ADDR=localhost;MASTER_PORT=5;" + template;
    Identity first = resolve(variables.replace('@', '7').replace('#', '0')).identity();
    Identity peer = resolve(variables.replace('@', '7').replace('#', '1')).identity();
    Identity other = resolve(variables.replace('@', '8').replace('#', '1')).identity();

    assertThat(differ(first, peer)).isFalse();
    assertThat(differ(first, other)).isTrue();
  }

  @Test
  void theMastersHostIsKnownHoweverItIsSpelled() throws SocketException {
    String torchrun = SERVICE + "TORCHELASTIC_RUN_ID=none;MASTER_PORT=5;WORLD_SIZE=2;";
    Identity zero = resolve(torchrun + "RANK=0;MASTER_ADDR=LocalHost/").identity();
    for (NetworkInterface each : NetworkInterface.networkInterfaces().toList()) {
      for (InetAddress own : each.isUp() ? each.inetAddresses().toList() : List.<InetAddress>of()) {
        Identity one = resolve(torchrun + "RANK=1;MASTER_ADDR=" + own.getHostAddress()).identity();
        assertThat(differ(zero, one)).as("%s", own).isFalse();
      }
    }
    assertThat(differ(zero, resolve(torchrun + "RANK=1;MASTER_ADDR=192.0.2.77").identity()))
        .isTrue();
  }

  @Test
  void ranksThatOtherLaunchersStartedOneByOneAreOfOneLaunch() {
    String step =
        SERVICE + "TUTTI_JOB=j;WORLD_SIZE=2;SLURM_PROCID=0;SLURM_NTASKS=1;SLURM_JOB_ID=9;";
    Identity zero = resolve(step + "SLURM_STEP_ID=0;RANK=0;MASTER_ADDR=127.0.0.1").identity();
    Identity one = resolve(step + "SLURM_STEP_ID=1;RANK=1;MASTER_ADDR=192.0.2.77").identity();

    assertThat(differ(zero, one)).isFalse();
  }

  @Test
  void onlyAnAttemptThatWasChosenTakesOver() {
    String restarted = SERVICE + PAIR + "TORCHELASTIC_RUN_ID=r;TORCHELASTIC_RESTART_COUNT=1;";
    assertThat(resolve(restarted).identity().takesOver()).isFalse();
    assertThat(resolve(restarted + "TUTTI_ATTEMPT=1").identity().takesOver()).isTrue();
  }

  @Test
  void withNothingSetItIsAloneOnLoopback() {
    JoinSettings settings = resolve("");
    assertThat(settings.identity().size()).isEqualTo(1);
    assertThat(settings.identity().job()).isNotEqualTo(resolve("").identity().job());
    assertThat(settings.meeting()).isEqualTo(new Master(new HostPort("127.0.0.1", 0)));
    assertThat(settings.timeout()).hasMinutes(10);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          MASTER_ADDR= localhost/ ;MASTER_PORT= 500                                | localhost:500
          MASTER_ADDR=[::1];MASTER_PORT=500                                        | [::1]:500
          MASTER_ADDR=::1;MASTER_PORT=500;TORCHELASTIC_USE_AGENT_STORE=True        | [::1]:501
          MASTER_ADDR=::1;MASTER_PORT=500;TORCHELASTIC_USE_AGENT_STORE=False       | [::1]:500
          MASTER_ADDR=::1;MASTER_PORT=500;TORCHELASTIC_USE_AGENT_STORE=True;TUTTI_PORT=7 | [::1]:7
          MASTER_ADDR=192.0.2.1;MASTER_PORT=500;LOCAL_WORLD_SIZE=1                 | 192.0.2.1:500
          MASTER_ADDR=192.0.2.1;MASTER_PORT=500;LOCAL_WORLD_SIZE=2                 | 127.0.0.1:500
          """)
  void rankZeroListensAtTheMasterAddress(String variables, String address) {
    assertThat(resolve(PAIR + variables).meeting()).isEqualTo(new Master(HostPort.parse(address)));
  }

  @Test
  void tuttisOwnVariablesComeFirst() {
    String master = PAIR + "MASTER_ADDR=localhost;MASTER_PORT=500;TUTTI_RENDEZVOUS=file:///a;";
    assertThat(resolve(master).meeting())
        .isEqualTo(new Published(new FolderRendezvous(Path.of("/a")), Optional.of("localhost"), 0));
    assertThat(resolve(master + "TUTTI_COORDINATOR= [::1]:9/;TUTTI_WORKER=Embedded").meeting())
        .isEqualTo(new Service(new HostPort("::1", 9), true));
    assertThat(resolve(master + "TUTTI_TIMEOUT= 90S").timeout()).hasSeconds(90);
  }

  @Test
  void optionsOverrideEvenWrongVariables() {
    RendezvousPoint folder = RendezvousPoint.parse("file:///b");
    JoinOverrides options =
        new JoinOverrides(
            Optional.of(1),
            empty(),
            Optional.of("mine"),
            Optional.of(2),
            Optional.of(true),
            empty(),
            Optional.of(folder),
            Optional.of(Duration.ofSeconds(5)));
    JoinSettings settings =
        JoinSettings.resolve(
            options,
            environment(
                SERVICE
                    + "TUTTI_REPLACEMENT=x;RANK=x;WORLD_SIZE=3;TUTTI_JOB=j;TORCHELASTIC_RUN_ID=r"));
    assertThat(settings.identity())
        .isEqualTo(new Identity("mine", 2, 3, 1, 0, List.of(), true, true));
    assertThat(settings.meeting()).isEqualTo(new Published(folder, empty(), 0));
    assertThat(settings.timeout()).hasSeconds(5);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          RANK=0                                       | RANK is set, but WORLD_SIZE
          WORLD_SIZE=2                                 | WORLD_SIZE is set, but RANK
          PMI_SIZE=2                                   | PMI_SIZE is set, but PMI_RANK
          JOB_COMPLETION_INDEX=1                       | JOB_COMPLETION_INDEX is set, but WORLD_SIZE
          RANK=one;WORLD_SIZE=2                        | RANK is wrong: "one"
          RANK=-1;WORLD_SIZE=2                         | RANK is wrong
          RANK=0;WORLD_SIZE=0                          | WORLD_SIZE is wrong
          RANK=0;WORLD_SIZE=9999999999                 | WORLD_SIZE is wrong
          RANK=2;WORLD_SIZE=2                          | RANK is 2, but WORLD_SIZE is 2
          RANK=0;WORLD_SIZE=2                          | set TUTTI_COORDINATOR, or MASTER_ADDR
          RANK=0;WORLD_SIZE=2;TUTTI_COORDINATOR=localhost:1 | set TUTTI_JOB
          TUTTI_RENDEZVOUS=redis://localhost/2         | is ambiguous
          MASTER_ADDR=localhost                        | MASTER_ADDR is set, but MASTER_PORT
          MASTER_PORT=5                                | MASTER_PORT is set, but MASTER_ADDR
          MASTER_ADDR=localhost:5;MASTER_PORT=5        | MASTER_ADDR is wrong
          MASTER_ADDR=localhost;MASTER_PORT=70000      | MASTER_PORT is wrong
          TUTTI_COORDINATOR=localhost                  | TUTTI_COORDINATOR is wrong
          TUTTI_COORDINATOR=localhost:1;TUTTI_WORKER=x | TUTTI_WORKER is wrong
          TUTTI_RENDEZVOUS=/shared/folder              | TUTTI_RENDEZVOUS is wrong
          TUTTI_RENDEZVOUS=file://shared/folder        | needs an absolute folder
          TUTTI_RENDEZVOUS=redis://localhost:port/p    | TUTTI_RENDEZVOUS is wrong
          TUTTI_TIMEOUT=0s                             | TUTTI_TIMEOUT is wrong
          """)
  void aWrongValueNamesItsVariable(String variables, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> resolve(variables))
        .withMessageContaining(message);
  }

  @Test
  void theObjectLimitIsASize() {
    assertThat(environment("TUTTI_MAX_OBJECT_SIZE= 2mib").maxObjectBytes()).isEqualTo(2 << 20);
    assertThatIllegalArgumentException()
        .isThrownBy(environment("TUTTI_MAX_OBJECT_SIZE=2GiB")::maxObjectBytes)
        .withMessageContaining("TUTTI_MAX_OBJECT_SIZE");
  }

  /** Tells whether the two give marks of one source that have no value in common. */
  private static boolean differ(Identity one, Identity other) {
    return Lists.cartesianProduct(one.launch(), other.launch()).stream()
        .filter(pair -> pair.get(0).getSource().equals(pair.get(1).getSource()))
        .anyMatch(
            pair -> Collections.disjoint(pair.get(0).getValuesList(), pair.get(1).getValuesList()));
  }

  private static JoinSettings resolve(String variables) {
    return JoinSettings.resolve(NO_OPTIONS, environment(variables));
  }

  private static Environment environment(String variables) {
    return new Environment(
        Splitter.on(';').omitEmptyStrings().withKeyValueSeparator('=').split(variables));
  }

  @Test
  void aLocalRankCountsOnlyBesideItsOwnRank() {
    var cyclic = new Environment(Map.of("SLURM_PROCID", "8", "SLURM_LOCALID", "1"));
    var unset = new Environment(Map.of("RANK", "8", "LOCAL_RANK", "-1"));

    assertThat(KnownLauncher.SLURM.localRank(cyclic, 8)).contains(1);
    assertThat(KnownLauncher.SLURM.localRank(cyclic, 9)).isEmpty();
    assertThat(KnownLauncher.TORCHRUN.localRank(unset, 8)).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({"true, true", "' TRUE ', true", "2, true", "False, false", "0, false", "'', false"})
  void aReplacementIsToldByAWordOrACountOfFailures(String value, boolean replacement) {
    Environment variables = environment(SERVICE + PAIR + "TUTTI_JOB=j;TUTTI_REPLACEMENT=" + value);
    assertThat(JoinSettings.resolve(NO_OPTIONS, variables).identity().replacement())
        .isEqualTo(replacement);
  }

  @ParameterizedTest
  @CsvSource({"maybe, TUTTI_REPLACEMENT is wrong", "true, rank 0 cannot be replaced"})
  void aReplacementThatCannotBeIsRefused(String value, String cause) {
    Environment variables =
        environment(PAIR + "MASTER_ADDR=localhost;MASTER_PORT=1;TUTTI_REPLACEMENT=" + value);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> JoinSettings.resolve(NO_OPTIONS, variables))
        .withMessageContaining(cause);
  }
}
