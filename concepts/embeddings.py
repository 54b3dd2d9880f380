"""Phrases as unit vectors, from a sentence encoder."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from tracecap.files.quiet import loading

_BATCH = 256


def load_encoder(name: str) -> Callable[[Sequence[str]], np.ndarray]:
    """`name` is a folder or a hub id. A phrase's vector is the mean of its tokens' states."""
    mend = "Give --encoder the folder or hub id of a sentence encoder with safetensors weights."
    with loading(f"the encoder '{name}'", mend):
        model = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)

    @torch.inference_mode()
    def encode(phrases: Sequence[str]) -> np.ndarray:
        sums = []
        for start in range(0, len(phrases), _BATCH):
            some = list(phrases[start : start + _BATCH])
            batch = tokenizer(some, padding=True, truncation=True, return_tensors="pt")
            sums.append((model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(1))
        return torch.nn.functional.normalize(torch.cat(sums).float()).numpy()

    return encode
