"""The classifier's head: where it starts, its loss, and fitting it alone.

I images, C classes, D feature width.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from tracecap.concepts.lexicon import Lexicon
from tracecap.pipeline.classifier.checkpoint import Head

_DECAY = 0.003  # against the summed loss, on features of unit length
_ITERATIONS = 100


def first_head(lexicon: Lexicon, labels: np.ndarray, width: int, parent: Head | None) -> Head:
    """The parent's row for each class that it has. Others start at zero, with their prior odds."""
    positives = labels.sum(axis=0) + 0.5
    bias = np.log(positives / (len(labels) + 1 - positives)).astype(np.float32)
    weight = np.zeros((len(lexicon.classes), width), np.float32)
    known = [name.lower() for name in parent.lexicon.classes] if parent else []
    for row, name in enumerate(lexicon.classes):
        if parent and name.lower() in known:
            old = known.index(name.lower())
            weight[row], bias[row] = parent.weight[old], parent.bias[old]
    return Head(lexicon, weight, bias)


def label_loss(logits: Tensor, labels: Tensor, taught: Tensor) -> Tensor:
    """Binary cross-entropy, summed over images and over the classes in `taught` (C,).

    A class that no training caption mentions is left as it began, rather than taught that it is
    nowhere: it keeps its parent's map, or has none.
    """
    return binary_cross_entropy_with_logits(logits, labels.float(), taught.float(), reduction="sum")


def fit_head(start: Head, pooled: np.ndarray, labels: np.ndarray) -> Head:
    """Logistic regression on pooled features (I, D), by L-BFGS, decaying towards `start`.

    The bias stays where it began. Grad-CAM cannot see a bias, so whatever speaks against a class
    has to be in its weights, where it clears the background from the map.
    """
    features, truth = torch.from_numpy(pooled), torch.from_numpy(labels)
    length = features.norm(dim=1).square().mean().sqrt().clamp(min=1e-12)
    first, taught = features @ torch.tensor(start.weight).T + torch.tensor(start.bias), truth.any(0)
    change = torch.zeros(start.weight.shape, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [change], max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimiser.zero_grad()
        logits = first + features @ change.T / length
        loss = label_loss(logits, truth, taught) + _DECAY / 2 * change.square().sum()
        loss.backward()
        return loss

    optimiser.step(objective)
    return replace(start, weight=start.weight + (change.detach() / length).numpy())
