"""Readers for the files that users bring. Nothing here knows of Dask or writes to a store."""
