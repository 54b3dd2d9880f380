"""How likely each letter is in each frame of a sound, by wav2vec2 and its CTC head."""

from itertools import pairwise

import numpy as np
import torch
from transformers import Wav2Vec2ForCTC

from tracecap.files.hub import ModelFiles, read_json
from tracecap.pipeline.speech.activity import HOP
from tracecap.pipeline.speech.networks import load_network, quicken
from tracecap.pipeline.speech.spelling import ALPHABET

_WINDOW, _CONTEXT = 600, 50  # frames. Attention's cost grows with the square of a window.
_OVERHANG = 40  # samples by which a frame's 400 reach past its own 320, on each side


class LetterModel:
    def __init__(self, files: ModelFiles) -> None:
        self._network = load_network(Wav2Vec2ForCTC, files)
        quicken(self._network.wav2vec2.encoder, few_rows=False)
        rows = read_json(files.folder / "vocab.json")
        self._rows = [self._network.config.pad_token_id, *(rows[each] for each in ALPHABET[1:])]

    def __call__(self, sound: np.ndarray) -> np.ndarray:
        """From (frames, HOP) samples to (frames, ALPHABET) log-probabilities."""
        parts = [np.empty((0, len(ALPHABET)), np.float32)]
        edges = np.linspace(0, len(sound), -(-len(sound) // _WINDOW) + 1, dtype=int)
        for start, stop in pairwise(edges):
            first = max(0, start - _CONTEXT)
            parts.append(self._window(sound[first : stop + _CONTEXT])[start - first : stop - first])
        return np.concatenate(parts)

    @torch.inference_mode()
    def _window(self, sound: np.ndarray) -> np.ndarray:
        samples = np.pad((sound.ravel() - sound.mean()) / (sound.std() + 1e-7), _OVERHANG)
        logits = self._network(torch.from_numpy(samples)[None].to(self._network.device)).logits
        return logits[0, : len(samples) // HOP, self._rows].log_softmax(1).cpu().numpy()
