"""Recording narratives in the studio."""
