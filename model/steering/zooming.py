"""The tuned path, for SmolVLM: a photograph is encoded once, and each box is a zoom into that."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from tracecap.model.caption import Box
from tracecap.model.config import DecodeConfig
from tracecap.model.decoding.continuation import Continuation, Prefilled
from tracecap.model.decoding.hints import Detection, Hint, trimmed
from tracecap.model.decoding.preferences import Preferences
from tracecap.model.decoding.search import beam_search
from tracecap.model.decoding.tokens import Tokens
from tracecap.model.devices import Compute
from tracecap.model.networks.linear import fastest_linear
from tracecap.model.networks.smolvlm import Connector, Decoder, Encoder, open_weights
from tracecap.model.steering.describer import OPENING, WHOLE, Encoded, Question, conversation
from tracecap.model.steering.zoom import resample, zoom

Detect = Callable[[Image.Image], list[Detection]]

_LONGEST = (22, 11)  # tokens, for a whole picture and for a box
_KEPT_SIDE = 640  # pixels, for the detector


def is_smolvlm(config: Any) -> bool:
    """Idefics3 itself shares the class, but has a decoder with other positions."""
    if config.model_type not in ("idefics3", "smolvlm"):
        return False
    text, vision = config.text_config, config.vision_config
    return (
        (text.model_type, text.hidden_act) == ("llama", "silu")
        and vision.hidden_act == "gelu_pytorch_tanh"
        and text.rope_parameters["rope_type"] == "default"
        and not (text.attention_bias or text.mlp_bias or config.tie_word_embeddings)
    )


class Zooming:
    def __init__(
        self,
        folder: Path,
        config: Any,
        processor: Any,
        compute: Compute,
        decode: tuple[DecodeConfig, DecodeConfig],
        detect: Detect | None,
    ) -> None:
        """`decode` is for whole pictures, and for boxes."""
        self._folder, self._compute, self._detect = folder, compute, detect
        self._decode = decode
        self._pixels, self._images = config.vision_config.image_size, processor.image_processor
        self._side, factor = self._pixels // config.vision_config.patch_size, config.scale_factor
        # Half as many patches to a side. More only repeat a box's few, and it sees double.
        self._zoomed_side = max(1, self._side // 2 // factor) * factor
        weights = open_weights(folder, compute)
        many, few = (fastest_linear(compute.device, few_rows=each) for each in (False, True))
        self._decoder = Decoder(weights, config.text_config, few)
        self._encoder = Encoder(weights, config.vision_config, many)
        self._connector = Connector(weights, factor, few)
        self._tokens = Tokens(processor.tokenizer, config.text_config.vocab_size, compute.device)
        self._prompts = {of_box: _around_picture(processor, of_box) for of_box in (False, True)}

    @torch.inference_mode()
    def encode(self, picture: Image.Image) -> Encoded:
        square = picture.resize((self._pixels, self._pixels), Image.Resampling.LANCZOS)
        levels = (np.asarray(square) / 255 - self._images.image_mean) / self._images.image_std
        halfway = self._encoder.first_half(self._tensor(levels).permute(2, 0, 1))
        patches = self._encoder.second_half(halfway)
        (small := picture.copy()).thumbnail((_KEPT_SIDE, _KEPT_SIDE))
        features, middle = (each.half().cpu().numpy() for each in (patches, halfway))
        return Encoded(_cells(self._side), features, small, middle, self._folder)

    @torch.inference_mode()
    def prepare(self, photograph: Encoded) -> None:
        self._detections(photograph)
        _ = self._blank

    @torch.inference_mode()
    def describe(self, questions: list[Question]) -> list[list[str]]:
        whole = [each for each, box in questions if box is None]
        wholes = iter(self._sentences(whole, [self._grid(each.features) for each in whole], None))
        parts = iter(self._parts([(each, box) for each, box in questions if box is not None]))
        return [next(wholes if box is None else parts) for _, box in questions]

    def _parts(self, parts: list[tuple[Encoded, Box]]) -> list[list[str]]:
        views, hints = [], []
        for photograph, box in parts:
            halfway, patches = self._grid(photograph.halfway), self._grid(photograph.features)
            views.append(zoom(self._encoder, halfway, patches, box, self._zoomed_side))
            found = self._detections(photograph)
            hints.append(Hint() if found is None else Hint.of(box, found))
        return self._sentences([photograph for photograph, _ in parts], views, hints)

    def _sentences(
        self, photographs: list[Encoded], views: list[Tensor], hints: list[Hint] | None
    ) -> list[list[str]]:
        """There are `hints` if the views are of boxes."""
        if not views:
            return []
        of_box, device = hints is not None, self._compute.device
        config, longest = self._decode[of_box], _LONGEST[of_box]
        blank = self._blank if of_box else None
        decoding = Continuation(self._decoder, self._tokens, self._prefill(views, of_box), blank)
        monochrome = torch.tensor([each.monochrome for each in photographs], device=device)
        prefer = Preferences(self._tokens, decoding, monochrome, hints)
        found = beam_search(decoding, len(views), device, config, longest, prefer=prefer)
        each: Sequence[Hint | None] = hints or [None] * len(found)
        return [
            trimmed(OPENING + self._tokens.text(tokens), hint, cut_off=len(tokens) == longest - 1)
            for tokens, hint in zip(found, each, strict=True)
        ]

    def _prefill(self, views: list[Tensor], of_box: bool) -> Prefilled:
        before, after = (
            self._decoder.embed(torch.tensor(ids, device=self._compute.device))
            for ids in self._prompts[of_box]
        )
        prompts = [torch.cat([before, self._connector(view), after]) for view in views]
        room = self._decode[of_box].beam * _LONGEST[of_box]
        return self._decoder.prefill(torch.stack(prompts), room)

    @cached_property
    def _blank(self) -> Prefilled:
        grey = self.encode(Image.new("RGB", (1, 1), (128, 128, 128)))
        view = resample(self._grid(grey.features), WHOLE, self._zoomed_side)
        return self._prefill([view], of_box=True)

    def _detections(self, photograph: Encoded) -> list[Detection] | None:
        if self._detect is None:
            return None
        if "detections" not in photograph.known:
            photograph.known["detections"] = self._detect(photograph.picture)
        return photograph.known["detections"]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=self._compute.dtype, device=self._compute.device)

    def _grid(self, patches: np.ndarray) -> Tensor:
        return self._tensor(patches).view(self._side, self._side, -1)


def _around_picture(processor: Any, of_box: bool) -> tuple[list[int], list[int]]:
    """The prompt's tokens before and after those of one tile, as the processor lays them out."""
    chat = conversation(of_box=of_box)
    text = processor.apply_chat_template(chat, add_generation_prompt=True) + OPENING
    laid_out = processor(text=text, images=[Image.new("RGB", (64, 64))], do_image_splitting=False)
    ids = [int(token) for token in laid_out["input_ids"][0]]
    start = ids.index(processor.image_token_id)
    return ids[:start], ids[start + ids.count(processor.image_token_id) :]


def _cells(side: int) -> np.ndarray:
    row, column = np.divmod(np.arange(side * side), side)
    return (np.stack([column, row, column + 1, row + 1], 1) / side).astype(np.float32)
