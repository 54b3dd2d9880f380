"""LoopCAG (Yan et al. 2021, §3.1): the vision-trace encoder and the caption decoder.

`clock`, `pace` and `pointing` are our own additions, and are None in the paper's presets. The
shapes' letters are explained in layers.py.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from tracecap.model.config import Config
from tracecap.model.data.batch import Batch, Outputs, Scene
from tracecap.model.losses.contrast import SentenceContrast
from tracecap.model.losses.guidance import AttentionMix
from tracecap.model.networks.clock import Clock, EncodedTrace, starts
from tracecap.model.networks.layers import (
    CrossAttention,
    DecoderBlock,
    EncoderBlock,
    Memory,
    projection,
    sinusoids,
)
from tracecap.model.networks.linear import Linear
from tracecap.model.networks.network import Network
from tracecap.model.networks.pace import Pace, Timetable
from tracecap.model.networks.pointing import Pointing, shares_inside, shares_meant


class LoopCAG(Network):
    def __init__(self, config: Config, feature_width: int, vocabulary_size: int) -> None:
        super().__init__()
        model, self.width, self.heads = config.model, config.model.width, config.model.heads
        self.embed_features = projection(feature_width, model.width)
        self.embed_boxes = projection(5, model.width)
        self.embed_windows = projection(5, model.width) if model.trace else None
        self.embed_tokens = nn.Embedding(vocabulary_size, model.width)
        self.dropout = nn.Dropout(model.dropout)
        self.encoder = nn.ModuleList(EncoderBlock(model) for _ in range(model.encoder_layers))
        self.decoder = nn.ModuleList(DecoderBlock(model) for _ in range(model.decoder_layers))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(model.width), nn.LayerNorm(model.width)
        self.head = Linear(model.width, vocabulary_size)
        # With no loss on it the mix stays uniform, and still says where a word looked.
        self.guided = config.needs_targets
        self.mix = AttentionMix(model.decoder_layers, model.heads).requires_grad_(self.guided)
        self.contrast = SentenceContrast(model.width) if config.loss.contrastive > 0 else None
        self.clock = Clock(model.width, model.heads, vocabulary_size) if model.clock else None
        self.pace = Pace(model.width, vocabulary_size) if model.clock and model.pace else None
        self.pointing = Pointing(model.width) if model.trace and model.pointing else None

    def forward(self, batch: Batch, *, attention: bool = False, sampling: float = 0) -> Outputs:
        memories, trace = self.encode(batch.scene)
        memories = [Memory(*map(batch.for_each_caption, memory)) for memory in memories]
        trace, inputs = EncodedTrace(*map(batch.for_each_caption, trace)), batch.inputs()
        places = torch.arange(inputs.shape[1], device=inputs.device)
        x = self.embed_tokens(inputs) + sinusoids(places, self.width)
        now, log_durations, behind = None, None, None
        if self.clock:
            now, log_durations, behind = self._timing(batch, trace)
            x, memories = self.with_clock(now, x, memories, trace)
        x, weights = self.dropout(x), []
        for block, memory in zip(self.decoder, memories, strict=True):
            x, queries = block(x, memory)
            if attention or self.guided:
                weights.append(CrossAttention.weights(queries, memory))
        x = self.decoder_norm(x)
        return Outputs(
            logits=self.head(x),
            attention=self.mix(weights) if weights else None,
            similarity=self.contrast(trace.states, x, batch) if self.contrast else None,
            log_durations=log_durations,
            places=now,
            behind=behind,
        )

    def _timing(self, batch: Batch, trace: EncodedTrace) -> tuple[Tensor, Tensor, Tensor | None]:
        """`Outputs`' places, log durations and lag. Only training sees a reference's timing."""
        assert self.clock is not None
        timed = batch.starts.isfinite()
        if not self.pace:
            now = starts(log_durations := self.clock.log_durations(batch.tokens))
            return batch.starts.where(timed, now) if self.training else now, log_durations, None
        timetable = self.timetable(batch.tokens, trace)
        now, behind = timetable.walk(), None
        if self.training:
            now = timetable.slipped(batch.starts).where(timed, now)
            behind = (batch.starts - now).where(timed, 0)
        return now, timetable.durations(now).log(), behind

    def timetable(self, tokens: Tensor, trace: EncodedTrace) -> Timetable:
        assert self.clock is not None and self.pace is not None
        return self.pace(tokens, self.clock.log_durations(tokens), trace)

    def encode(self, scene: Scene) -> tuple[list[Memory], EncodedTrace]:
        """Each decoder layer's view of the regions and windows, and the windows' own states."""
        area = (scene.boxes[..., 2:] - scene.boxes[..., :2]).prod(-1, keepdim=True)
        x = self.embed_boxes(torch.cat([scene.boxes, area], -1))
        x = x + self.embed_features(scene.usable_features())
        mask, length = scene.region_mask, scene.window_mask.sum(1, keepdim=True)
        inside = x.new_empty(len(x), 0, 0)
        if self.embed_windows:
            places = torch.arange(scene.windows.shape[1], device=x.device)
            windows = self.embed_windows(scene.windows) + sinusoids(places, self.width)
            if self.pointing:
                x, windows = self.pointing(x, windows, meant := shares_meant(scene))
                inside = meant / meant.amax(-1, keepdim=True).clamp(min=1e-6)
            elif self.clock:
                inside = shares_inside(scene)
            if self.clock:
                windows = windows + self.clock.time_left(length, places)
            x, mask = torch.cat([x, windows], 1), torch.cat([mask, scene.window_mask], 1)
        x, mask = self.dropout(x), mask[:, None, None]
        for block in self.encoder:
            x = block(x, mask)
        x = self.encoder_norm(x)
        memories = [block.cross.remember(x, mask) for block in self.decoder]  # type: ignore[union-attr, operator]
        states = x[:, scene.boxes.shape[1] :]
        rhythm = self.pace.rhythm(states) if self.pace else states[..., :0]
        return memories, EncodedTrace(states, inside, length, mask, rhythm)

    def with_clock(
        self, now: Tensor, x: Tensor, memories: list[Memory], trace: EncodedTrace
    ) -> tuple[Tensor, list[Memory]]:
        """The decoder's input and memories, once the clock has said where on the trace it is."""
        assert self.clock is not None
        added, bias = self.clock(now, trace)
        return x + added, [memory._replace(mask=bias) for memory in memories]

    def start(self, scene: Scene, beams: int, max_tokens: int) -> Decoding:
        return Decoding(self, scene, beams, max_tokens)


class Decoding:
    """The decoder, a token at a time, with its key/value cache."""

    def __init__(self, model: LoopCAG, scene: Scene, beams: int, max_tokens: int) -> None:
        self.model, self.length = model, 0
        memories, self.trace = model.encode(scene)
        self.memories = [Memory(*(t.contiguous() for t in memory)) for memory in memories]
        keys = self.memories[0].keys
        self.now = torch.zeros(len(keys), device=keys.device)
        self.positions = sinusoids(torch.arange(max_tokens, device=keys.device), model.width)
        # Time comes first, so the part in use is one block, and the rest is never touched.
        self.shape = (len(model.decoder), 2, model.heads, keys.shape[-1])
        size = max_tokens * len(keys) * beams * len(model.decoder) * 2 * model.width
        self.cache, self.spare = keys.new_empty(size), keys.new_empty(size)

    def step(self, tokens: Tensor) -> Tensor:
        x, memories = self.model.embed_tokens(tokens) + self.positions[self.length], self.memories
        if self.model.clock:
            if self.length:  # the start token takes no time
                self.now = self.now + self._durations(tokens).flatten()
            x, memories = self.model.with_clock(self.now.view_as(tokens), x, memories, self.trace)
        self.length, self.rows = self.length + 1, tokens.numel()
        cache = self._view(self.cache, self.rows)
        for layer, (block, memory) in enumerate(zip(self.model.decoder, memories, strict=True)):
            x, _ = block(x, memory, cache[:, :, layer])
        return self.model.head(self.model.decoder_norm(x))

    def keep(self, images: Tensor | None, rows: Tensor) -> None:
        if images is not None:
            self.memories = [Memory(*(t[images] for t in memory)) for memory in self.memories]
            self.trace = EncodedTrace(*(t[images] for t in self.trace))
        self.now = self.now[rows]
        kept = self._view(self.spare, len(rows))
        torch.index_select(self._view(self.cache, self.rows), 1, rows, out=kept)
        self.cache, self.spare = self.spare, self.cache

    def _durations(self, tokens: Tensor) -> Tensor:
        assert self.model.clock is not None
        if self.model.pace:
            return self.model.timetable(tokens, self.trace).durations(self.now.view_as(tokens))
        return self.model.clock.log_durations(tokens).exp()

    def _view(self, buffer: Tensor, rows: int) -> Tensor:
        shape = torch.Size((self.length, rows, *self.shape))
        return buffer[: shape.numel()].view(shape)
