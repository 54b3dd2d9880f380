"""Region features that were extracted elsewhere."""
