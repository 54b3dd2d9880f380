"""The local page on which a person draws and the caption follows."""
