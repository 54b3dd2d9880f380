"""An archive's own files: the captions that are written for it."""
