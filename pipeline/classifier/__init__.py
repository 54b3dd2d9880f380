"""The multi-label classifier of the attention-penalty paper (§3.2)."""
