"""A file for each kind of shard, and the order in which they are built."""
