package io.tutti.it.api;

import com.google.common.base.Suppliers;
import io.tutti.Cluster;
import io.tutti.Job;
import io.tutti.RankTask;
import io.tutti.Tutti;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Rig;
import java.util.UUID;
import java.util.function.Supplier;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs its subclasses' tests on two embedded workers, and again on two worker daemons. */
@ParameterizedClass
@ValueSource(strings = {"embedded", "daemons"})
abstract class OnBothClusters {
  @RegisterExtension static final Rig RIG = Rig.lasting();

  /** Shared by all subclasses, which saves each the start and the compiling of three JVMs. */
  private static final Supplier<Daemons> DAEMONS = Suppliers.memoize(() -> RIG.daemons(2));

  private static Cluster cluster;

  @Parameter String workers;

  @BeforeParameterizedClassInvocation
  static void start(String workers) {
    cluster = workers.equals("embedded") ? Tutti.local(2) : Tutti.connect(DAEMONS.get().address());
  }

  @AfterParameterizedClassInvocation
  static void stop() {
    cluster.close();
  }

  static Cluster cluster() {
    return cluster;
  }

  static Job job(int size) {
    return cluster.createJob("test-" + UUID.randomUUID(), size);
  }

  static void run(int size, RankTask task) {
    try (Job job = job(size)) {
      job.run(task);
    }
  }
}
