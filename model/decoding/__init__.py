"""From a network's scores to sentences."""
