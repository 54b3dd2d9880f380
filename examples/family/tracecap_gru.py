"""A model family for tracecap: one GRU that attends to the picture's regions."""

import torch
from torch import nn

from tracecap import Family, Network, Outputs


class AttentiveGRU(Network):
    def __init__(self, config, feature_width, vocabulary_size):
        super().__init__()
        width = config.model.width
        self.project = nn.Sequential(nn.Linear(feature_width, width), nn.LayerNorm(width))
        self.embed, self.cell = nn.Embedding(vocabulary_size, width), nn.GRUCell(width, width)
        self.head = nn.Linear(2 * width, vocabulary_size)

    def forward(self, batch, **options):
        decoding = Decoding(self, batch.scene.rows(batch.scene_of))
        steps = [(decoding.step(each), decoding.attention) for each in batch.inputs().split(1, 1)]
        return Outputs(*(torch.cat(each, 1) for each in zip(*steps, strict=True)))

    def start(self, scene, beams, max_tokens):
        return Decoding(self, scene)


class Decoding:
    def __init__(self, model, scene):
        self.model, self.state = model, None
        self.regions, self.mask = model.project(scene.features.float()), scene.region_mask

    def step(self, tokens):  # (pictures, beams)
        self.state = self.model.cell(self.model.embed(tokens.flatten()), self.state)
        query = self.state.unflatten(0, tokens.shape)
        scores = (query @ self.regions.mT).masked_fill(~self.mask[:, None], -torch.inf)
        self.attention = (scores.float() / query.shape[-1] ** 0.5).softmax(-1)
        return self.model.head(torch.cat([query, self.attention @ self.regions], -1))

    def keep(self, images, rows):
        self.state = self.state[rows]
        if images is not None:
            self.regions, self.mask = self.regions[images], self.mask[images]


SMALL = {"model.width": 128, "train.steps": 600, "train.batch_size": 8, "train.learning_rate": 8e-3}
FAMILY = Family(network=AttentiveGRU, presets={"gru-small": SMALL})
