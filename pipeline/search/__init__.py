"""Pictures and words as vectors of one space: the index, and keywords."""
