"""The tuned path, for SmolVLM: a photograph is encoded once, and each box is a zoom into that."""

from collections.abc import Callable, Mapping, Sequence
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
from tracecap.model.steering.describer import WHOLE, Encoded, Question, around_picture
from tracecap.model.steering.zoom import resample, zoom, zoomed_side
from tracecap.model.text.subwords import OPENING
from tracecap.vlm.decoder import Decoder
from tracecap.vlm.encoder import Connector, Encoder, grid_boxes, normalised
from tracecap.vlm.linear import fastest_linear
from tracecap.vlm.weights import merged, open_weights

Detect = Callable[[Image.Image], list[Detection]]

_LONGEST = (22, 11)  # tokens, for a whole picture and for a box
_KEPT_SIDE = 640  # pixels, for the detector


class Zooming:
    def __init__(
        self,
        folder: Path,
        config: Any,
        processor: Any,
        compute: Compute,
        decode: tuple[DecodeConfig, DecodeConfig],
        detect: Detect | None,
        adapters: Mapping[str, Tensor],
    ) -> None:
        """`decode` is for whole pictures, and for boxes. `adapters` are a run's, or none."""
        self._folder, self._compute, self._detect = folder, compute, detect
        self._decode = decode
        self._pixels, self._processor = config.vision_config.image_size, processor
        self._side, factor = self._pixels // config.vision_config.patch_size, config.scale_factor
        self._zoomed_side = zoomed_side(self._side, factor)
        weights = merged(open_weights(folder, compute.device, compute.dtype), adapters)
        many, few = (fastest_linear(compute.device, few_rows=each) for each in (False, True))
        self._decoder = Decoder(weights, config.text_config, few)
        self._encoder = Encoder(weights, config.vision_config, many)
        self._connector = Connector(weights, factor, few)
        self._tokens = Tokens(processor.tokenizer, config.text_config.vocab_size, compute.device)
        self._prompts = [around_picture(processor, OPENING, of_box=box) for box in (False, True)]

    @torch.inference_mode()
    def encode(self, picture: Image.Image) -> Encoded:
        square = picture.resize((self._pixels, self._pixels), Image.Resampling.LANCZOS)
        levels = normalised(torch.tensor(np.asarray(square)).permute(2, 0, 1), self._processor)
        halfway = self._encoder.first_half(levels.to(self._compute.device, self._compute.dtype))
        patches = self._encoder.second_half(halfway)
        (small := picture.copy()).thumbnail((_KEPT_SIDE, _KEPT_SIDE))
        features, middle = (each.half().cpu().numpy() for each in (patches, halfway))
        return Encoded(grid_boxes(self._side), features, small, middle, self._folder)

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

    def _grid(self, patches: np.ndarray) -> Tensor:
        values = torch.tensor(patches, dtype=self._compute.dtype, device=self._compute.device)
        return values.view(self._side, self._side, -1)
