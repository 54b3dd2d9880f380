"""SmolVLM's decoder as the one beam search wants it, with an optional contrast.

B pictures, K beams, V words.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from tracecap.model.decoding.tokens import Tokens
from tracecap.model.text.subwords import SHIFT
from tracecap.model.text.vocabulary import END
from tracecap.vlm.decoder import Cache, Decoder

Prefilled = tuple[Tensor, Cache]

_CONTRAST = 0.7
_PLAUSIBLE = math.log(0.03)  # of the best token. Unlikely ones would win by contrast alone


class Continuation:
    """Goes on from prompts that have been read, up to a full stop.

    Shown little, the model falls back on what it says of nothing: "A man is standing in a field."
    So, given `blank`, the same prompt over a grey picture, `contrast` favours the words that are
    likelier with the picture than without it.
    """

    def __init__(
        self, decoder: Decoder, tokens: Tokens, prompts: Prefilled, blank: Prefilled | None = None
    ) -> None:
        self._decoder, self._tokens, self._copies = decoder, tokens, 1 + (blank is not None)
        first, self._cache = prompts
        if blank is not None:
            rows = torch.zeros(len(first), dtype=torch.long, device=first.device)
            first = torch.cat([first, blank[0][rows]])
            self._cache = Cache.joined(self._cache, blank[1].kept(rows, rows))
        self._first: Tensor | None = first
        self._gain: Tensor | None = None

    def step(self, tokens: Tensor) -> Tensor:
        logits, self._first = self._first, None
        if logits is None:
            read = (tokens - SHIFT).clamp(min=0).repeat(self._copies, 1)
            logits, self._cache = self._decoder.step(read, self._cache)
        ends = self._tokens.ends
        ending = logits[..., ends].logsumexp(-1)
        logits = F.pad(logits.index_fill(-1, ends, -math.inf), (SHIFT, 0), value=-math.inf)
        logits[..., END] = ending
        if self._copies == 2:
            logits, blank = logits.log_softmax(-1).chunk(2)
            self._gain = (logits - blank).nan_to_num_(0)
        return logits

    def keep(self, images: Tensor | None, rows: Tensor) -> None:
        if self._copies == 2:
            pictures, beams, _ = self._cache.seen.shape
            rows = torch.cat([rows, rows + pictures // 2 * beams])
            images = None if images is None else torch.cat([images, images + pictures // 2])
        self._cache = self._cache.kept(images, rows)

    def contrast(self, scores: Tensor, beams: Tensor) -> None:
        """Add it to the last step's `scores` (B, K, V), where `beams` (B, K, 1) is true."""
        if self._gain is not None:
            implausible = scores < scores.amax(-1, keepdim=True) + _PLAUSIBLE
            scores += beams * (_CONTRAST * self._gain).masked_fill_(implausible, -100)
