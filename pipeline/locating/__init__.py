"""From a photograph and a caption to the trace that a narrator might have drawn."""
