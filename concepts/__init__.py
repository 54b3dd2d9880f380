"""The objects that captions mention."""
