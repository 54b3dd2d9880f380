"""Networks, losses, batches, training and decoding."""
