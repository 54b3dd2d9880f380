"""Photographs in, boxes and their features out."""
