"""Detectors: photographs in, boxes and their features out."""
