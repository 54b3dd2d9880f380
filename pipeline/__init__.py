"""The offline half: from the files that users bring to a store."""
