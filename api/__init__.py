"""What the top of `tracecap` exports: the pipeline and the model, joined."""
