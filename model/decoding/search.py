"""The one search: greedy, beam or sampling, for any model that decodes a token at a time."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from tracecap.model.config import DecodeConfig
from tracecap.model.data.batch import Scene
from tracecap.model.decoding.constraints import TokenKinds, constrain
from tracecap.model.networks.network import Decoding, Network
from tracecap.model.text.vocabulary import END, PAD, START, Vocabulary

Preference = Callable[[Tensor, Tensor, Tensor], None]
"""Changes log probabilities (B, K, V) in place, given histories (B, K, t) and their images (B,)."""


@torch.inference_mode()
def search(
    model: Network,
    scene: Scene,
    config: DecodeConfig,
    max_tokens: int,
    generator: torch.Generator | None = None,
    vocabulary: Vocabulary | None = None,
) -> list[list[int]]:
    """Each image's best caption. Settings that tell kinds of word apart need `vocabulary`."""
    decoding, device = model.start(scene, config.beam, max_tokens), scene.boxes.device
    kinds = TokenKinds.of(vocabulary, device) if vocabulary else None
    return beam_search(decoding, len(scene.boxes), device, config, max_tokens, generator, kinds)


def beam_search(
    decoding: Decoding,
    images: int,
    device: torch.device,
    config: DecodeConfig,
    max_tokens: int,
    generator: torch.Generator | None = None,
    kinds: TokenKinds | None = None,
    prefer: Preference | None = None,
) -> list[list[int]]:
    """Each image's best caption, without start and end tokens; `max_tokens` counts the end token.

    A caption's score is its log probability over length ** `length_penalty`. An image is dropped
    from the batch once its best finished caption scores at least as well as every live beam.
    """
    live = torch.arange(images, device=device)  # the images still in the batch
    history = torch.full((len(live), 1, 1), START, device=device)  # (B, K, t)
    scores = torch.zeros(len(live), 1, device=device)  # (B, K)
    best = torch.full((len(live), max_tokens), PAD, device=device)
    best_score = torch.full((len(live),), -math.inf, device=device)

    for length in range(1, max_tokens + 1):
        log_probs = decoding.step(history[..., -1]).float().log_softmax(-1)
        if prefer:
            prefer(log_probs, history, live)
        constrain(log_probs, history, config, kinds, last=length == max_tokens)
        scores, beam, token = _candidates(scores, log_probs, config, generator)
        rows, scale = torch.arange(len(live), device=device), length**-config.length_penalty

        ending = scores.masked_fill(token != END, -math.inf)
        score, which = (ending[:, : config.beam] * scale).max(1)
        better = score > best_score[live]
        best_score[live] = torch.where(better, score, best_score[live])
        ended = history[rows, beam[rows, which], 1:]
        best[live, : length - 1] = torch.where(better[:, None], ended, best[live, : length - 1])

        going_on = scores.masked_fill(token == END, -math.inf)
        scores, which = going_on.topk(min(config.beam, going_on.shape[1]))
        beam, token = beam.gather(1, which), token.gather(1, which)
        kept = (scores[:, 0] * scale > best_score[live]).nonzero().flatten()
        if len(kept) == 0:
            break
        parents = (rows[:, None] * history.shape[1] + beam)[kept]
        if len(kept) < len(live) or config.beam > 1:
            decoding.keep(kept if len(kept) < len(live) else None, parents.flatten())
        history = torch.cat([history.flatten(0, 1)[parents], token[kept, :, None]], -1)
        live, scores = live[kept], scores[kept]
    return [[token for token in caption if token != PAD] for caption in best.tolist()]


def _candidates(
    scores: Tensor, log_probs: Tensor, config: DecodeConfig, generator: torch.Generator | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The scores, beams and tokens of the next step's candidates, best first."""
    if config.temperature:
        chances = (log_probs[:, 0] / max(config.temperature, 1e-6)).softmax(-1)
        token = torch.multinomial(chances, 1, generator=generator)
        return scores + log_probs[:, 0].gather(1, token), torch.zeros_like(token), token
    totals = (scores[..., None] + log_probs).flatten(1)
    # At most K candidates end here, so 2K always leave K to go on with.
    scores, flat = totals.topk(min(2 * config.beam, totals.shape[1]))
    return scores, flat // log_probs.shape[-1], flat % log_probs.shape[-1]
