"""What stands behind a `Captioner`: a trained run, or a pretrained model."""
