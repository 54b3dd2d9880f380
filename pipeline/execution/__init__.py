"""Running tasks: in this process, on Dask workers, or in a batch queue."""
