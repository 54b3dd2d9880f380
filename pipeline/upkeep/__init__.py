"""Looking into a store, checking it, and removing what nothing uses."""
