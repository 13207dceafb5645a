package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.group.Peer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;

/** A collective's offers that peers have still to read, and spare parcels for the next. */
final class Parcels {
  private final Function<Consumer<Parcel>, Parcel> newParcel;
  private final Runnable onNoneDue;

  /** The first {@link #out} were unreleased when they were last looked at. */
  private final List<Parcel> all = new ArrayList<>();

  private int out;
  private int round;

  /** How many of those that must be released in this round are not. */
  private int due;

  Parcels(Function<Consumer<Parcel>, Parcel> newParcel, Runnable onNoneDue) {
    this.newParcel = newParcel;
    this.onNoneDue = onNoneDue;
  }

  void beginRound(int index) {
    round = index;
    int kept = 0;
    for (int place = 0; place < out; place++) {
      Parcel parcel = all.get(place);
      if (!parcel.isReleased()) {
        due += parcel.dueRound == index ? 1 : 0;
        Collections.swap(all, place, kept++);
      }
    }
    out = kept;
  }

  /** Returns the parcel to send next. */
  Parcel next() {
    if (all.size() == out) {
      all.add(newParcel.apply(this::noteRelease));
    }
    return all.get(out);
  }

  /** Notes that the next parcel has left, and is due so many rounds after this one. */
  void noteSent(int lingers) {
    Parcel parcel = all.get(out);
    if (!parcel.isReleased()) {
      parcel.dueRound = round + lingers;
      due += lingers == 0 ? 1 : 0;
      out++;
    }
  }

  private void noteRelease(Parcel parcel) {
    if (parcel.dueRound == round && --due == 0) {
      onNoneDue.run();
    }
  }

  boolean noneIsDue() {
    return due == 0;
  }

  /** Returns the peers that hold up this round. */
  List<Peer> awaited() {
    return all.subList(0, out).stream()
        .filter(parcel -> parcel.dueRound == round && !parcel.isReleased())
        .map(Parcel::peer)
        .toList();
  }

  void cancel() {
    all.forEach(Parcel::cancel);
  }
}
