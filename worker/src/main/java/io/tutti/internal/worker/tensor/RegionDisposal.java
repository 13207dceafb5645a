package io.tutti.internal.worker.tensor;

import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.executor.Task;
import io.tutti.internal.worker.link.Links;
import io.tutti.internal.worker.memory.Region;

/**
 * Closes a region that no tensor uses, and returns its pages at once, since a Java 17 client may
 * keep it mapped for long.
 *
 * <p>Where an offer was withdrawn, that waits until peers have seen the abort. Until then one may
 * still read, which allocates the page again, and kills the reader if shared memory is full.
 */
public final class RegionDisposal extends Task {
  private final Region region;
  private final Links links;
  private final Executor executor;

  private RegionDisposal(Region region, Links links, Executor executor) {
    super(executor.turnsOf(""));
    this.region = region;
    this.links = links;
    this.executor = executor;
  }

  /** Called without the lock. */
  public static void start(Region region, Links links, Executor executor) {
    if (region.id() == Region.PRIVATE) {
      region.close();
    } else {
      region.unlink();
      executor.locked(
          () -> {
            links.regionClosed(region.id());
            executor.submit(new RegionDisposal(region, links, executor));
          });
    }
  }

  @Override
  protected void advance() {
    if (region.hadOfferWithdrawn() && links.hasAbortsUnderWay()) {
      executor.rest(this);
    } else {
      executor.finish(this);
      executor.afterUnlock(region::discard);
    }
  }

  @Override
  protected void abandon() {
    executor.afterUnlock(region::close);
  }

  @Override
  protected long tick(long nowNanos) {
    advance();
    return nowNanos + Executor.TICK_NANOS;
  }
}
