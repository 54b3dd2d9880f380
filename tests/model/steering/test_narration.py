"""Zooming into a box, and putting the sentences together."""

import numpy as np
import torch

from tracecap.model.caption import Stretch
from tracecap.model.steering.narration import Route, narrate
from tracecap.model.steering.zoom import resample, zoom

A, NEAR_A, B = (0, 0, 0.4, 0.4), (0.3, 0.3, 0.6, 0.6), (0.7, 0.7, 1, 1)


def test_resampling_reads_the_box_and_no_more():
    rows, columns = torch.meshgrid(torch.arange(8.0), torch.arange(8.0), indexing="ij")
    grid = torch.stack([columns, rows], -1)
    torch.testing.assert_close(resample(grid, (0.5, 0.25, 1, 0.75), 4), grid[2:6, 4:])
    torch.testing.assert_close(resample(grid, (0, 0, 1, 1), 2)[0, 1], torch.tensor([5.5, 1.5]))


def test_only_the_box_and_the_registers_go_through_the_rest_of_the_encoder():
    class Encoder:
        def second_half(self, x):
            self.read = x
            return x

    halfway, patches = torch.ones(8, 8, 1), torch.zeros(8, 8, 1)
    halfway[7], halfway[6, :4], halfway[:2, 4:], patches[:2, 4:] = 100, 100, 3, 5
    view = zoom(encoder := Encoder(), halfway, patches, (0.5, 0, 1, 0.25), 2)
    assert encoder.read.flatten().tolist() == [100] * 12 + [3] * 8
    torch.testing.assert_close(view, torch.full((2, 2, 1), (3 + 5 * 1.25) / 2))
    for sliver in ((0.9999, 0.9999, 1, 1), (0, 0, 1, 1)):
        assert zoom(encoder, halfway, patches, sliver, 2).isfinite().all()


def test_the_same_words_for_stretches_that_overlap_are_said_once():
    stretches = [Stretch(n, n + 0.5, box) for n, box in enumerate([A, NEAR_A, B])]
    times = np.arange(7) / 2
    route = Route(stretches, np.array([0, 0, 1, 1, 2, 2, -1]), np.arange(7), times)
    caption = narrate(route, [["a", "sheep"]] * 3)
    assert caption.sentences == ["A sheep.", "At the bottom right, a sheep."]
    assert caption.stretches == [stretches[0], stretches[2]]
    assert caption.point_sentences.tolist() == [0, 0, 0, 0, 1, 1, -1]
    assert [{w.window for w in caption.words if w.box == box} for box in (A, B)] == [{0, 1}, {4, 5}]
    assert narrate(route, [["a", "sheep"]]).point_sentences.tolist() == [0, 0, -1, -1, -1, -1, -1]


def test_boxes_that_were_given_get_a_sentence_each():
    route = Route([Stretch(None, None, box) for box in (A, NEAR_A)])
    assert len(narrate(route, [["a", "sheep"]] * 2).sentences) == 2
