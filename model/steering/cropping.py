"""Any other model that transformers can generate with: each box is a crop, encoded anew."""

import math
import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForImageTextToText, ProcessorMixin

from tracecap.errors import TracecapError
from tracecap.files.quiet import quiet_transformers
from tracecap.model.config import DecodeConfig
from tracecap.model.decoding.hints import Hint, trimmed
from tracecap.model.devices import Compute
from tracecap.model.steering.describer import WHOLE, Encoded, Question, conversation
from tracecap.model.text.subwords import OPENING

_LONGEST = 24  # tokens
_LEAST_SIDE = 32  # pixels; some processors refuse less


class Cropping:
    def __init__(
        self,
        folder: Path,
        processor: Any,
        compute: Compute,
        decode: tuple[DecodeConfig, DecodeConfig],
    ) -> None:
        """`decode` is for whole pictures, and for boxes."""
        model, report = AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=compute.dtype,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):
            raise TracecapError(f"The weights in {folder} lack {missing[0]}. Copy them again.")
        self._model, self._processor = model.to(compute.device).eval(), processor
        self._folder, self._compute, self._decode = folder, compute, decode
        self._generating = threading.Lock()  # some models keep state between their steps
        # Where a model reads no text, such as a ViT before GPT-2, its processor is a tokenizer.
        self._images = (
            None
            if isinstance(processor, ProcessorMixin)
            else AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        )
        self._prompt, self._opening = self._choose_prompt()
        self._generate(Image.new("RGB", (64, 64)), max_new_tokens=1)  # fail now, if it is to fail

    def encode(self, picture: Image.Image) -> Encoded:
        nothing = np.empty((1, 0), np.float16)
        return Encoded(np.array([WHOLE], np.float32), nothing, picture, nothing, self._folder)

    def prepare(self, photograph: Encoded) -> None:
        """Nothing can be done before the boxes are known."""

    def describe(self, questions: list[Question]) -> list[list[str]]:
        return [*map(self._describe, questions)]

    def _describe(self, question: Question) -> list[str]:
        config = self._decode[question.box is not None]
        search = {"length_penalty": config.length_penalty} if config.beam > 1 else {}
        tokens = self._generate(
            _crop(question), max_new_tokens=_LONGEST, num_beams=config.beam, **search
        )
        text = self._processor.decode(tokens, skip_special_tokens=True)
        hint = None if question.box is None else Hint()
        return trimmed(text, hint, cut_off=len(tokens) >= _LONGEST and "." not in text)

    def _choose_prompt(self) -> tuple[str | None, bool]:
        """The text that goes with a picture, and whether its last token begins the answer."""
        processor = self._processor
        if self._images is None and processor.chat_template:
            chat = conversation(of_box=False)
            prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
            if self._model.config.is_encoder_decoder:
                return prompt, False
            return prompt + (OPENING.lstrip() if prompt[-1].isspace() else OPENING), True
        # Such as BLIP and GIT caption whatever they are shown. Others need its place marked.
        mark = getattr(processor, "image_token", None)
        return (mark if isinstance(mark, str) else None), False

    @torch.inference_mode()
    def _generate(self, picture: Image.Image, **settings: float) -> torch.Tensor:
        """The answer's tokens, without the prompt's."""
        if self._images is None:
            inputs = self._processor(images=[picture], text=self._prompt, return_tensors="pt")
        else:
            inputs = self._images([picture], return_tensors="pt")
        inputs.pop("labels", None)
        inputs = inputs.to(self._compute.device, self._compute.dtype)
        with self._generating, quiet_transformers():
            [tokens] = self._model.generate(**inputs, do_sample=False, **settings)
        prompt = inputs.get("input_ids", tokens[None, :0])[0]
        if torch.equal(tokens[: len(prompt)], prompt):
            return tokens[len(prompt) - self._opening :]
        return tokens


def _crop(question: Question) -> Image.Image:
    picture, (x1, y1, x2, y2) = question.photograph.picture, question.box or WHOLE
    left, top = math.floor(x1 * picture.width), math.floor(y1 * picture.height)
    crop = picture.crop((left, top, math.ceil(x2 * picture.width), math.ceil(y2 * picture.height)))
    return crop.resize((max(crop.width, _LEAST_SIDE), max(crop.height, _LEAST_SIDE)))
