"""The peer: LoopCAG on a stock `nn.Transformer`, with text padded to 225 and traces to 64.

It has the same embeddings, head and three losses, and PyTorch's defaults for everything else.
"""

import torch
from torch import nn
from torch.nn.functional import pad

from tracecap.model.config import Config
from tracecap.model.data.batch import Batch, Outputs
from tracecap.model.losses.contrast import SentenceContrast
from tracecap.model.losses.guidance import AttentionMix
from tracecap.model.networks.layers import projection, sinusoids
from tracecap.model.text.vocabulary import START

TOKENS, WINDOWS = 225, 64


def padded(batch: Batch) -> Batch:
    """A trace of more than 64 windows is cut, which only spares the peer work."""
    text, trace = TOKENS - batch.tokens.shape[1], WINDOWS - batch.scene.windows.shape[1]
    scene = batch.scene._replace(
        windows=pad(batch.scene.windows, (0, 0, 0, trace)),
        window_mask=pad(batch.scene.window_mask, (0, trace)),
    )
    return batch._replace(
        scene=scene,
        tokens=pad(batch.tokens, (0, text)),
        token_sentence=pad(batch.token_sentence, (0, text), value=-1),
        window_sentence=pad(batch.window_sentence, (0, trace), value=-1),
        scores=pad(batch.scores, (0, 0, 0, text)),
        guided=pad(batch.guided, (0, text)),
    )


class Stock(nn.Module):
    def __init__(self, config: Config, feature_width: int, words: int) -> None:
        super().__init__()
        model, self.width = config.model, config.model.width
        self.features = projection(feature_width, model.width)
        self.boxes, self.windows = projection(5, model.width), projection(5, model.width)
        self.tokens, self.head = nn.Embedding(words, model.width), nn.Linear(model.width, words)
        self.transformer = nn.Transformer(
            model.width,
            model.heads,
            model.encoder_layers,
            model.decoder_layers,
            model.feed_forward,
            model.dropout,
            batch_first=True,
        )
        self.mix = AttentionMix(model.decoder_layers, model.heads)
        self.contrast = SentenceContrast(model.width)
        self.weights: list[torch.Tensor] = []
        wanted = {"need_weights": True, "average_attn_weights": False}
        for layer in self.transformer.decoder.layers:
            cross = layer.multihead_attn
            cross.register_forward_pre_hook(lambda _, a, kw: (a, kw | wanted), with_kwargs=True)
            cross.register_forward_hook(lambda _, inputs, output: self.weights.append(output[1]))

    def forward(self, batch: Batch) -> Outputs:
        scene, device = batch.scene, batch.tokens.device
        area = (scene.boxes[..., 2:] - scene.boxes[..., :2]).prod(-1, keepdim=True)
        regions = self.features(scene.features.float()) + self.boxes(
            torch.cat([scene.boxes, area], -1)
        )
        windows = self.windows(scene.windows) + sinusoids(
            torch.arange(WINDOWS, device=device), self.width
        )
        absent = ~torch.cat([scene.region_mask, scene.window_mask], 1)
        encoded = self.transformer.encoder(
            torch.cat([regions, windows], 1), src_key_padding_mask=absent
        )
        text = self.tokens(pad(batch.tokens[:, :-1], (1, 0), value=START))
        self.weights.clear()
        decoded = self.transformer.decoder(
            text + sinusoids(torch.arange(TOKENS, device=device), self.width),
            encoded,
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(TOKENS, device),
            memory_key_padding_mask=absent,
        )
        similarity = self.contrast(encoded[:, regions.shape[1] :], decoded, batch)
        return Outputs(self.head(decoded), self.mix(self.weights), similarity)
