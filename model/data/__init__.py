"""From a store's shards to batches on the device."""
