"""`build-supervision --source locate`: predicted traces for the captions that have none."""
