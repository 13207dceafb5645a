package io.tutti.internal.worker.operation;

import io.tutti.Receipt;
import io.tutti.internal.spi.Call;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.group.Extent;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Message;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Looks for the message that a receive would match, once what lies in the links is delivered. */
final class Probe implements Operation, Matcher.Filter {
  /** Other traffic may never pause. */
  private static final int MOST_LOOKS = 64;

  private final Call call;
  private final Matcher matcher;
  private final Executor executor;
  private @Nullable Receipt found;
  private int looks;
  private long traffic;

  Probe(BoundCall bound, Members members, Matcher matcher, Executor executor) {
    this.call = bound.call;
    this.matcher = matcher;
    this.executor = executor;
    if (call.peer() != Call.ANY) {
      // The link's end shows a death.
      bound.peer(members).link();
    }
  }

  @Override
  public int source() {
    return call.peer();
  }

  @Override
  public int tag() {
    return call.tag();
  }

  @Override
  public boolean advance() {
    Message message = matcher.peek(this);
    if (message != null) {
      found =
          new Receipt(message.from().rank, (int) message.sequence, Extent.count(message.extent));
      return true;
    }
    boolean quiet = looks > 0 && traffic == executor.traffic();
    traffic = executor.traffic();
    return quiet || ++looks == MOST_LOOKS;
  }

  @Override
  public @Nullable Receipt receipt() {
    return found;
  }

  @Override
  public void cancel() {}

  @Override
  public List<Integer> awaited() {
    return List.of();
  }
}
