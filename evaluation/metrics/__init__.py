"""The standard captioning metrics, and their tokenizers."""
