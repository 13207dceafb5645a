package io.tutti.internal.worker.link;

import io.tutti.internal.worker.link.transport.Landing;
import io.tutti.internal.worker.link.transport.Transport;

/** A sink that has asked for no bulk data. */
interface FrameSink extends Transport.Sink {
  @Override
  default Landing landing(long id) {
    return null;
  }
}
