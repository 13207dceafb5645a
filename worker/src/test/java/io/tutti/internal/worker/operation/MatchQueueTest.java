package io.tutti.internal.worker.operation;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class MatchQueueTest {
  private record Item(int serial, long first, long second) {
    long[] keys() {
      return new long[] {first, second};
    }

    boolean shares(Item other) {
      return first == other.first || second == other.second;
    }
  }

  @Test
  void findsWhatASearchOfAPlainListDoes() {
    Random random = new Random(1);
    MatchQueue<Item> queue = new MatchQueue<>(Item::keys);
    List<Item> plain = new ArrayList<>();
    for (int step = 0; step < 20_000; step++) {
      Item item = new Item(step, random.nextInt(20), 100 + random.nextInt(20));
      if (random.nextInt(30) >= plain.size()) {
        queue.add(item);
        plain.add(item);
      } else if (random.nextInt(5) == 0) {
        queue.remove(plain.remove(random.nextInt(plain.size())));
      } else {
        Item first = plain.stream().filter(item::shares).findFirst().orElse(null);
        plain.remove(first);
        assertThat(queue.removeFirst(item, Item::keys, Item::shares)).isEqualTo(first);
      }
    }
    assertThat(queue.removeAll()).isEqualTo(plain);
  }

  @Test
  void looksAtEachItemOnceWhateverTheOrder() {
    MatchQueue<Long> queue = new MatchQueue<>(tag -> new long[] {tag});
    LongStream.range(0, 10_000).forEach(queue::add);
    AtomicLong looks = new AtomicLong();
    for (long tag = 9_999; tag >= 0; tag--) {
      Long found =
          queue.removeFirst(
              tag,
              it -> new long[] {it},
              (item, it) -> looks.incrementAndGet() > 0 && item.equals(it));
      assertThat(found).isEqualTo(tag);
    }
    assertThat(looks).hasValue(10_000);
  }
}
