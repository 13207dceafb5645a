package io.tutti.it.api;

import io.tutti.it.harness.Rig;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

final class FullHeapTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void theSenderOfAnObjectHearsThatItsReceiverHadNoRoom() {
    rig.java25(FullHeapProgram.class)
        .env("JDK_JAVA_OPTIONS", FullHeapProgram.HEAP)
        .env("TUTTI_WARM_UP", "0")
        .succeed();
  }
}
