"""Training a pretrained model: LoRA adapters, and batches packed for them."""
