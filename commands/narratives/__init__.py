"""The commands that make narratives."""
