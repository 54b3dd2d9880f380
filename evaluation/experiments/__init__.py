"""Several runs and seeds, as one table."""
