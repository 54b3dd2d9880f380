"""Each paper's losses, and the one place where they are weighted."""
