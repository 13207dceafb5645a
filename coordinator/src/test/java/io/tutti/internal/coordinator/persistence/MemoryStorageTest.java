package io.tutti.internal.coordinator.persistence;

final class MemoryStorageTest extends StorageContract {
  @Override
  StorageSpec spec() {
    return StorageSpec.parse(" Memory ");
  }
}
