"""An archive's own files: its sheet, the catalogue that is written for it, and its sidecars."""
