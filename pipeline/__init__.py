"""The offline half: readers, detectors, one file per stage, and the Dask runner."""
