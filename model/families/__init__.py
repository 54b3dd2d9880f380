"""The kinds of captioner that can be trained, each with its presets."""
