"""The parts of the object finder that hold no learned weights."""

import pytest
import torch

from visualgebra.backbones.colours import BINS, ColourHistogram
from visualgebra.backbones.regions import best_boxes, token_weights

LEFT, RIGHT = [0.1, 0.2, 0.4, 0.8], [0.6, 0.2, 0.9, 0.8]


@pytest.mark.parametrize(
    "rgb, oklab",  # Ottosson's own values
    [((1, 0, 0), (0.628, 0.225, 0.126)), ((0, 1, 0), (0.866, -0.234, 0.179)), ((1, 1, 1), (1, 0, 0))],
)
def test_a_box_has_the_colour_of_its_own_pixels(rgb, oklab):
    pixels = torch.zeros(1, 3, 224, 224)
    pixels[..., :112] = torch.tensor(rgb)[:, None, None]
    shares = ColourHistogram()(pixels, torch.tensor([[LEFT, RIGHT]]))[0].square()
    nearest = ((torch.tensor(BINS) - torch.tensor(oklab)) / torch.tensor([3.5, 1, 1])).norm(dim=1).argmin()
    assert shares.argmax(1).tolist() == [nearest, 0]
    torch.testing.assert_close(shares.sum(1), torch.ones(2))


def test_a_box_weighs_the_tokens_at_its_middle():
    assert token_weights(torch.tensor([8, 2, 11, 5]) / 14).argmax() == 3 * 14 + 9


def test_it_hardly_matters_which_candidate_for_an_object_wins():
    boxes = torch.tensor([[LEFT, [0.11, 0.2, 0.41, 0.8], RIGHT]])
    first, second = (best_boxes(boxes, torch.tensor([[2 + nudge, 2 - nudge, 0]]), 3) for nudge in (1e-3, -1e-3))
    assert first[1][0].tolist() == pytest.approx([0.88, 0.5, 0], abs=0.01)
    assert (first[0] - second[0]).abs().max() < 0.004
