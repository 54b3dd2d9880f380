"""What `evaluate` measures besides the standard metrics."""
