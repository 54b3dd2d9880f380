"""What Whisper makes of a passage of at most 30 seconds: its few likeliest wordings."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import GenerationConfig, GenerationMixin, WhisperProcessor
from transformers import WhisperForConditionalGeneration as Whisper

from tracecap.files.hub import ModelFiles
from tracecap.files.quiet import loading, quiet_transformers
from tracecap.pipeline.speech.networks import load_network, quicken
from tracecap.pipeline.speech.sound import RATE

BEAMS = 5
_TOKENS_A_SECOND = 7  # more than anyone says, so that a wording that loops ends soon
_REMEMBERED = 48  # tokens of what was said before


class Wording(NamedTuple):
    text: str
    log_probability: float


class Recognizer:
    def __init__(self, files: ModelFiles) -> None:
        self._network = network = load_network(Whisper, files)
        with loading(files.name):
            processor = WhisperProcessor.from_pretrained(files.folder)
        self._mel, self._tokenizer = processor.feature_extractor, processor.tokenizer
        for layer in network.model.decoder.layers:
            layer.encoder_attn = _SharedAttention(layer.encoder_attn)
        quicken(network.model.encoder, few_rows=False)
        quicken(network, few_rows=True)

    @torch.inference_mode()
    def __call__(self, sound: np.ndarray, before: str = "") -> list[Wording]:
        """`before` lets a sentence go on from the last passage."""
        network, published = self._network, self._network.generation_config
        level = sound * (0.5 / max(np.abs(sound).max(), 1e-7))
        mel = self._mel(level, sampling_rate=RATE, return_tensors="pt").input_features
        encoded = network.model.encoder(mel.to(network.device))
        for layer in network.model.decoder.layers:
            layer.encoder_attn.attend_to(encoded.last_hidden_state)
        prompt = self._prompt(before)
        search = GenerationConfig(
            num_beams=BEAMS,
            num_return_sequences=BEAMS,
            length_penalty=0.0,
            max_length=len(prompt) + 8 + _TOKENS_A_SECOND * len(sound) // RATE,
            suppress_tokens=published.suppress_tokens,
            begin_suppress_tokens=[],
            output_scores=True,
            return_dict_in_generate=True,
        )
        with quiet_transformers():  # Whisper's own `generate` gives the best beam only
            found = GenerationMixin.generate(
                network,
                encoder_outputs=encoded,
                decoder_input_ids=torch.tensor([prompt], device=network.device),
                generation_config=search,
            )
            texts = self._tokenizer.batch_decode(found.sequences[:, len(prompt) :], True)
        return [*map(Wording, texts, found.sequences_scores.tolist())]

    def _prompt(self, before: str) -> list[int]:
        published = self._network.generation_config
        prompt = [published.decoder_start_token_id, published.no_timestamps_token_id]
        if published.is_multilingual:
            prompt[1:1] = published.lang_to_id["<|en|>"], published.task_to_id["transcribe"]
        if not before:
            return prompt
        said = self._tokenizer.encode(f" {before}", add_special_tokens=False)
        return [published.prev_sot_token_id, *said[-_REMEMBERED:], *prompt]


class _SharedAttention(nn.Module):
    """Cross-attention whose beams share one copy of the sound's keys and values.

    transformers keeps a copy for each, and moves them all at every step.
    """

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.attention = attention

    def attend_to(self, encoded: Tensor) -> None:
        self._keys = self._heads(self.attention.k_proj(encoded)).contiguous()
        self._values = self._heads(self.attention.v_proj(encoded)).contiguous()

    def forward(self, hidden_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, None]:
        queries = self._heads(self.attention.q_proj(hidden_states))
        mixed = F.scaled_dot_product_attention(queries, self._keys, self._values)
        return self.attention.out_proj(mixed.transpose(1, 2).reshape_as(hidden_states)), None

    def _heads(self, x: Tensor) -> Tensor:
        """(1, heads, beams × tokens, width of a head)."""
        return x.reshape(1, -1, self.attention.num_heads, self.attention.head_dim).transpose(1, 2)
