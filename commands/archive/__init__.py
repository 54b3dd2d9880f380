"""The commands that caption, search and export a collection."""
