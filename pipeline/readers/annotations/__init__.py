"""Narratives and captions, in each format that people keep them in."""
