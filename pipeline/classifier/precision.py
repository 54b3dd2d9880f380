"""Mean average precision, the usual score of a multi-label classifier."""

import numpy as np


def mean_average_precision(scores: np.ndarray, labels: np.ndarray) -> float:
    """Over the classes that have a positive image. Both arrays are (images, classes)."""
    columns = zip(scores.T, labels.T, strict=True)
    return float(np.mean([_average_precision(s, truth) for s, truth in columns if truth.any()]))


def _average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """The precision at each positive's score. Tied images count together, whatever their order."""
    positives = np.sort(-scores[truth])
    hits = positives.searchsorted(positives, "right")
    return float(np.mean(hits / np.sort(-scores).searchsorted(positives, "right")))
