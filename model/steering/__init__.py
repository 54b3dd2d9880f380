"""From a trace to the parts of a photograph that are described."""
