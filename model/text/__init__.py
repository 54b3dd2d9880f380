"""What a caption may say, and how its sentences are put together."""
