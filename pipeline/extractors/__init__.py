"""Photographs in, boxes and their features out. Another package subclasses `Extractor`."""

from tracecap.pipeline.extractors.extractor import Extractor

__all__ = ["Extractor"]
