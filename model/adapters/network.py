"""SmolVLM's connector and decoder with LoRA adapters, trained on its encoder's stored features.

The trace is carried by the zoom: each sentence is taught over the box that its windows lie in.
The shapes' letters are explained in networks/layers.py and packing.py.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.helpers import disable_input_dtype_casting
from torch import Tensor
from transformers import AttentionInterface, AutoModelForImageTextToText

from tracecap.files.hub import ModelFiles
from tracecap.files.quiet import loading
from tracecap.model.adapters.packing import Block, View, packed_attention, views_of
from tracecap.model.caption import Box, shared_area
from tracecap.model.config import Config, TrainConfig
from tracecap.model.data.batch import Batch, Outputs, Scene
from tracecap.model.decoding.continuation import Continuation
from tracecap.model.decoding.tokens import Tokens
from tracecap.model.devices import Compute
from tracecap.model.losses.contrast import SentenceContrast
from tracecap.model.losses.guidance import AttentionMix
from tracecap.model.networks.network import Decoding, Network
from tracecap.model.steering.describer import WHOLE, around_picture
from tracecap.model.steering.zoom import in_context, zoomed_side
from tracecap.model.text.subwords import OPENING, SHIFT
from tracecap.model.text.vocabulary import END
from tracecap.vlm.decoder import Decoder
from tracecap.vlm.encoder import grid_boxes, to_cells, to_patches
from tracecap.vlm.linear import float_linear
from tracecap.vlm.published import read_processor
from tracecap.vlm.weights import LORA_SCALE, merged, open_weights

_ADAPTED = ["q_proj", "k_proj", "v_proj", "o_proj", "proj"]  # the last is the connector
_CONTRAST_WIDTH = 128
_NEVER = -1e4
_PACKED = "tracecap-packed"

AttentionInterface.register(_PACKED, packed_attention)


class _Sequence(NamedTuple):
    inputs: Tensor  # (L, D)
    positions: Tensor  # (L,)
    blocks: list[Block]
    predictors: Tensor  # for each token that is taught, the place whose state predicts it
    taught: tuple[Tensor, Tensor]  # and its caption, and its place there


class Adapted(Network):
    """Its modules keep the base's names, so an adapter's name says which weight it belongs to."""

    def __init__(self, config: Config, base: ModelFiles) -> None:
        super().__init__()
        self._base, self._dtype = base, _precision(config.train)
        self._reads_trace, self._needs_attention = config.model.trace, config.needs_targets
        self._processor = read_processor(base)
        with loading(base.name):
            whole = AutoModelForImageTextToText.from_pretrained(
                base.folder, dtype=self._dtype, use_safetensors=True, trust_remote_code=False
            )
        self.text_model, self.connector = whole.model.text_model, whole.model.connector
        self.head, self._factor = whole.lm_head, whole.config.scale_factor
        self.text_model.set_attn_implementation(_PACKED)
        self.requires_grad_(False)
        rank, text = config.model.rank, self.text_model.config
        lora = LoraConfig(
            r=rank,
            lora_alpha=LORA_SCALE * rank,
            lora_dropout=config.model.dropout,
            target_modules=_ADAPTED,
        )
        inject_adapter_in_model(lora, self)  # B starts at zero, so step 0 is the base itself
        for each in self.parameters():
            each.data = each.data.float() if each.requires_grad else each.data
        # The middle layers are where words look at things.
        self._watched = range(text.num_hidden_layers // 4, -(-3 * text.num_hidden_layers // 4))
        self.mix = AttentionMix(len(self._watched), text.num_attention_heads)
        self.mix.requires_grad_(config.needs_targets)
        contrasts = bool(config.loss.contrastive)
        self.contrast = SentenceContrast(text.hidden_size, _CONTRAST_WIDTH) if contrasts else None
        self._prompts = [around_picture(self._processor, "", of_box=box) for box in (False, True)]
        self.train()

    def forward(self, batch: Batch, *, attention: bool = False, sampling: float = 0) -> Outputs:
        # Attention that is to be measured is not zoomed, or it would be where the trace is.
        views, shape = views_of(batch, self._reads_trace and not attention), batch.tokens.shape
        watched = self._watched if attention or self._needs_attention else ()
        with self._autocast(), disable_input_dtype_casting(self):
            pictures = self._pictures(batch.scene.features, views)
            sequence = self._sequence(batch.tokens, views, pictures)
            states = self.text_model(
                inputs_embeds=sequence.inputs[None],
                position_ids=sequence.positions[None],
                use_cache=False,
                blocks=sequence.blocks,
                watched=watched,
            ).last_hidden_state[0, sequence.predictors]
            predicted = self.head(states)

        def by_token(values: Tensor) -> Tensor:
            return values.new_zeros(*shape, values.shape[1]).index_put(sequence.taught, values)

        # A full stop ends an answer, so the caption's end token is certain and teaches nothing.
        logits = torch.full((*shape, SHIFT + predicted.shape[1]), _NEVER, device=states.device)
        logits[..., END].masked_fill_(batch.token_sentence < 0, 0)
        logits[(*sequence.taught, slice(SHIFT, None))] = predicted.float()
        seen = similarity = None
        if watched:
            seen = by_token(self._on_cells(sequence, views, batch.scene.boxes.shape[1]))
        if self.contrast:
            traced = _window_states(batch, views, pictures)
            similarity = self.contrast(traced, by_token(states.float()), batch)
        return Outputs(logits, seen, similarity)

    def start(self, scene: Scene, beams: int, max_tokens: int) -> Decoding:
        """On whole pictures, with the adapters merged as they are for captioning."""
        device, wholes = scene.boxes.device, [View(n, None, []) for n in range(len(scene.boxes))]
        with self._autocast():
            pictures = self._pictures(scene.features, wholes)
        with torch.autocast(device.type, enabled=False):
            adapters = {f"model.{name}": value for name, value in self.state_dict().items()}
            weights = merged(open_weights(self._base.folder, device, self._dtype), adapters)
            decoder = Decoder(weights, self.text_model.config, float_linear)
        before, after = map(self._embedded, around_picture(self._processor, OPENING, of_box=False))
        prompts = torch.stack([torch.cat([before, each, after]) for each in pictures])
        return Continuation(decoder, self._tokens, decoder.prefill(prompts, beams * max_tokens))

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:  # type: ignore[override]
        """Without the base's own weights."""
        every = super().state_dict(*args, **kwargs)
        return {name: value for name, value in every.items() if _is_ours(name)}

    def load_state_dict(self, state: Mapping[str, Any], *_: Any, **__: Any) -> Any:  # type: ignore[override]
        if state.keys() != self.state_dict().keys():
            raise RuntimeError("These are the adapters of another network.")
        return super().load_state_dict(state, strict=False)

    @cached_property
    def _tokens(self) -> Tokens:
        return Tokens(self._processor.tokenizer, self.head.out_features, self.head.weight.device)

    def _autocast(self) -> torch.autocast:
        halved = self._dtype != torch.float32
        return torch.autocast(self.head.weight.device.type, self._dtype if halved else None, halved)

    def _embedded(self, ids: list[int]) -> Tensor:
        return self.text_model.embed_tokens(self.head.weight.new_tensor(ids, dtype=torch.long))

    def _pictures(self, features: Tensor, views: list[View]) -> list[Tensor]:
        """Each view's tokens, (V, D)."""

        def cells(view: View) -> Tensor:
            if view.box is None:
                return features[view.scene].to(self._dtype)
            patches = to_patches(features[view.scene], self._factor).float()
            zoomed = in_context(patches, view.box, zoomed_side(len(patches), self._factor))
            return to_cells(zoomed, self._factor).to(self._dtype)

        each = [*map(cells, views)]
        return list(self.connector.modality_projection(torch.cat(each)).split([*map(len, each)]))

    def _sequence(self, tokens: Tensor, views: list[View], pictures: list[Tensor]) -> _Sequence:
        words = self.text_model.embed_tokens((tokens - SHIFT).clamp(min=0))
        inputs, positions, blocks = list[Tensor](), list[int](), list[Block]()
        taught: list[tuple[int, int, int]] = []
        pairs = zip(views, pictures, strict=True)
        for of_box, alike in groupby(pairs, lambda pair: pair[0].box is not None):
            before, after = map(self._embedded, self._prompts[of_box])
            first, owners = len(positions), []
            for view, picture in alike:
                inputs += [before, picture, after]
                prompt = len(before) + len(picture) + len(after)
                positions += range(prompt)
                asking, owner = len(positions) - 1, [0] * prompt
                for number, (caption, _, places) in enumerate(view.answers, 1):
                    read = len(places) - 1  # its last token predicts nothing
                    predictors = asking, *range(len(positions), len(positions) + read)
                    taught += [(p, caption, at) for p, at in zip(predictors, places, strict=True)]
                    inputs.append(words[caption, places[0] : places[-1]])
                    positions += range(prompt, prompt + read)
                    owner += [number] * read
                owners.append(tokens.new_tensor(owner))
            blocks.append(Block.of(owners, first, slice(len(before), len(before) + len(picture))))
        at, caption, place = tokens.new_tensor(np.reshape(taught, (-1, 3))).T
        return _Sequence(
            torch.cat(inputs), tokens.new_tensor(positions), blocks, at, (caption, place)
        )

    def _on_cells(self, sequence: _Sequence, views: list[View], cells: int) -> Tensor:
        """(taught, N): the attention to a view's tokens, spread over the cells that they lie on."""
        boxes, spread = iter(view.box or WHOLE for view in views), []
        for block in sequence.blocks:
            mixed = self.mix(block.attention)
            shares = [cell_shares(next(boxes), mixed.shape[2], cells) for _ in mixed]
            spread.append(block.unpadded(mixed @ mixed.new_tensor(np.stack(shares))).float())
        seen = torch.cat(spread)[sequence.predictors]
        return seen / seen.sum(-1, keepdim=True).clamp(min=1e-12)


def cell_shares(box: Box, tokens: int, cells: int) -> np.ndarray:
    """(tokens, cells): how much of each token of a view of `box` lies on each cell."""
    low, high = np.tile(box[:2], 2), np.tile(box[2:], 2)
    squares = low + grid_boxes(math.isqrt(tokens)) * (high - low)
    shared = shared_area(squares[:, None], grid_boxes(math.isqrt(cells)))
    return shared / shared.sum(1, keepdims=True)


def _window_states(batch: Batch, views: list[View], pictures: list[Tensor]) -> Tensor:
    """(B, M, D): for each window, the mean of the view that its sentence was taught over."""
    states = pictures[0].new_zeros(*batch.paired.shape, pictures[0].shape[1], dtype=torch.float32)
    for view, picture in zip(views, pictures, strict=True):
        for caption, sentence, _ in view.answers:
            states[caption, sentence] = picture.float().mean(0)
    sentence_of = batch.window_sentence.clamp(0, states.shape[1] - 1)
    return states.take_along_dim(sentence_of[..., None], 1)


def _is_ours(name: str) -> bool:
    return ".lora_" in name or name.startswith(("mix.", "contrast."))


def _precision(config: TrainConfig) -> torch.dtype:
    """A processor with bfloat16 instructions trains a model of this size much faster in it."""
    compute = Compute.local(config.device, config.precision)
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    chosen = config.precision == "auto" and compute.device.type == "cpu" and native
    return torch.bfloat16 if chosen else compute.dtype
