"""`train-classifier`, from photographs and captions to a classifier in the store."""
