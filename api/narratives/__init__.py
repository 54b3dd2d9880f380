"""Making narratives: from speech, or from a caption alone."""
