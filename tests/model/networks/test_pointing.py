"""Which region the hand means."""

import pytest
import torch

from tracecap.model.data.batch import Scene
from tracecap.model.networks.pointing import Pointing, shares_inside, shares_meant

ROOM, TABLE, CUP = [0, 0, 1, 1], [0.2, 0.4, 0.8, 0.9], [0.3, 0.45, 0.4, 0.55]


def scene_of(boxes, windows):
    boxes = torch.tensor([boxes], dtype=torch.float32)
    windows = torch.tensor([[*window, 0] for window in windows]).view(1, -1, 5)
    return Scene(None, boxes, boxes[..., 0] > -1, windows, windows[..., 0] > -1)


def around(box):
    """Four windows, one along each side."""
    x1, y1, x2, y2 = box
    return [[x1, y1, x2, y1], [x2, y1, x2, y2], [x1, y2, x2, y2], [x1, y1, x1, y2]]


def test_a_windows_share_of_a_region_on_paper():
    """With their margins, the windows are the picture's left and right halves."""
    halves = [[0.01, 0.01, 0.49, 0.99], [0.51, 0.01, 0.99, 0.99]]
    found = shares_inside(scene_of([[0.01, 0.01, 0.24, 0.99]], halves))
    assert found[0, :, 0].tolist() == pytest.approx([0.5, 0])


@pytest.mark.parametrize("outlined", range(3))
def test_of_nested_regions_it_is_the_one_that_is_outlined(outlined):
    regions = [ROOM, TABLE, CUP]
    scene = scene_of(regions, around(regions[outlined]))
    assert shares_inside(scene)[0, :, 0].min() == pytest.approx(1)  # which cannot tell them apart
    assert shares_meant(scene)[0, :, outlined].min() > 0.99


def test_just_before_the_hand_outlines_what_holds_it_both_are_meant():
    meant = shares_meant(scene_of([ROOM, CUP], around(CUP) + around(ROOM)))[0, :, 1]
    assert meant.tolist() == pytest.approx([1, 1, 0.5, 0.5, 0, 0, 0, 0], abs=0.1)


def test_a_still_pointer_means_the_smallest_region_under_it():
    meant = shares_meant(scene_of([ROOM, TABLE, CUP], [[0.35, 0.5, 0.35, 0.5]] * 3))
    assert meant[0, :, 2].tolist() == pytest.approx([1, 1, 1], abs=1e-3)


def test_a_window_outside_every_region_means_none():
    meant = shares_meant(scene_of([TABLE, CUP], [[0, 0, 0.1, 0.1], CUP]))
    assert meant[0].sum(-1).tolist() == pytest.approx([0, 1])


def test_padding_is_never_meant_and_changes_nothing():
    alone = scene_of([ROOM, TABLE], [[0.0, 0.0, 0.0, 0.0], *around(TABLE)])
    padded = scene_of([ROOM, TABLE, [0] * 4], [[0.0] * 4, *around(TABLE), [0] * 4])
    padded.region_mask[0, -1] = padded.window_mask[0, -1] = False
    wanted = torch.nn.functional.pad(shares_meant(alone), (0, 1, 0, 1))
    torch.testing.assert_close(shares_meant(padded), wanted)


def test_without_a_trace_the_regions_are_left_as_they_are():
    regions, meant = torch.randn(1, 2, 8), shares_meant(scene_of([ROOM, CUP], []))
    told, windows = Pointing(8)(regions, torch.empty(1, 0, 8), meant)
    assert torch.equal(told, regions)
    assert windows.shape == (1, 0, 8)
