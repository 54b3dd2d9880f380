"""The formats in which people keep captions, each read into the same entries."""
