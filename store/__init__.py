"""Schemas, manifests and shards: the contract between the pipeline and the model."""
