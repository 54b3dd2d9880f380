"""The Up-Down captioner (Anderson et al. 2018), as the attention-penalty paper uses it (eq. 4).

The shapes' letters are explained in layers.py; E is the width of embeddings and of attention.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from tracecap.model.config import ModelConfig
from tracecap.model.data.batch import Batch, Outputs, Scene
from tracecap.model.networks.layers import projection
from tracecap.model.networks.network import Network


class EncodedImage(NamedTuple):
    """A picture as the decoder sees it. None of it changes from word to word."""

    regions: Tensor  # (B, N, D), V
    keys: Tensor  # (B, N, E), W_v V
    mean: Tensor  # (B, D), v̄
    mask: Tensor  # (B, N)


class State(NamedTuple):
    """Both LSTMs' states, each (B·K, D)."""

    attention: Tensor
    attention_cell: Tensor
    language: Tensor
    language_cell: Tensor


class UpDown(Network):
    def __init__(self, config: ModelConfig, feature_width: int, vocabulary_size: int) -> None:
        super().__init__()
        width, embedding = config.width, config.embedding
        self.dropout = nn.Dropout(config.dropout)
        self.embed_features = projection(feature_width, width)
        self.embed_tokens = nn.Embedding(vocabulary_size, embedding)
        self.attention_lstm = nn.LSTMCell(2 * width + embedding, width)
        self.key, self.query = nn.Linear(width, embedding), nn.Linear(width, embedding, bias=False)
        self.score = nn.Linear(embedding, 1, bias=False)
        self.language_lstm = nn.LSTMCell(2 * width, width)
        self.head = nn.Linear(width, vocabulary_size)

    def forward(self, batch: Batch, *, attention: bool = False, sampling: float = 0) -> Outputs:
        image = EncodedImage(*map(batch.for_each_caption, self.encode(batch.scene)))
        state, states, weights = self.initial_state(image), [], []
        for position, token in enumerate(batch.inputs().unbind(1)):
            if sampling and position:
                token = self._scheduled_sample(token, state, sampling)
            state, alpha = self.advance(token[:, None], state, image)
            states.append(state.language)
            weights.append(alpha)
        return Outputs(self.head(self.dropout(torch.stack(states, 1))), torch.cat(weights, 1))

    def start(self, scene: Scene, beams: int, max_tokens: int) -> Decoding:
        return Decoding(self, scene)

    @torch.no_grad()
    def initialise(self, token_counts: Tensor) -> None:
        """Begin by guessing words by their counts. Left to learn that, the LSTMs saturate."""
        self.head.bias.copy_(((token_counts + 1) / (token_counts + 1).sum()).log())

    def encode(self, scene: Scene) -> EncodedImage:
        regions = self.dropout(self.embed_features(scene.usable_features()).relu())
        shares = scene.region_mask / scene.region_mask.sum(1, keepdim=True)
        mean = (regions * shares[..., None]).sum(1)
        return EncodedImage(regions, self.key(regions), mean, scene.region_mask)

    def initial_state(self, image: EncodedImage) -> State:
        return State(*[torch.zeros_like(image.mean)] * 4)

    def advance(self, tokens: Tensor, state: State, image: EncodedImage) -> tuple[State, Tensor]:
        """Read `tokens` (B, K). Returns the new state, and eq. 4's attention (B, K, N)."""
        mean = image.mean[:, None].expand(-1, tokens.shape[1], -1).flatten(0, 1)
        word = self.dropout(self.embed_tokens(tokens.flatten()))
        first = self.attention_lstm(torch.cat([state.language, mean, word], 1), state[:2])
        query = self.query(first[0]).unflatten(0, tokens.shape)
        logits = self.score((image.keys[:, None] + query[:, :, None]).tanh())[..., 0]
        alpha = logits.float().masked_fill(~image.mask[:, None], -math.inf).softmax(-1)
        attended = (alpha @ image.regions).flatten(0, 1)
        second = self.language_lstm(torch.cat([attended, first[0]], 1), state[2:])
        return State(*first, *second), alpha

    @torch.no_grad()
    def _scheduled_sample(self, tokens: Tensor, state: State, share: float) -> Tensor:
        """Scheduled sampling (Bengio et al. 2015): some inputs are the model's own last word."""
        # Not `self.head`: autocast would cache its weights without a gradient, for `forward`.
        logits = linear(state.language, self.head.weight.detach(), self.head.bias.detach())
        own = torch.multinomial(logits.float().softmax(-1).nan_to_num(1.0), 1)
        return torch.where(torch.rand(len(own), device=own.device) < share, own[:, 0], tokens)


class Decoding:
    def __init__(self, model: UpDown, scene: Scene) -> None:
        self.model, self.image = model, model.encode(scene)
        self.state = model.initial_state(self.image)

    def step(self, tokens: Tensor) -> Tensor:
        self.state, _ = self.model.advance(tokens, self.state, self.image)
        return self.model.head(self.state.language).unflatten(0, tokens.shape)

    def keep(self, images: Tensor | None, rows: Tensor) -> None:
        if images is not None:
            self.image = EncodedImage(*(each[images] for each in self.image))
        self.state = State(*(each[rows] for each in self.state))
