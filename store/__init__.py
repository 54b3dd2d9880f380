"""Schemas, manifests, reading and atomic writing: the contract between pipeline and model."""
