"""Settings files, and recipes: lists of requests from raw files to tables."""
