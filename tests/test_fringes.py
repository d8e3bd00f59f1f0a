"""The spectra's fine pattern, which the camera's path is fitted to."""

import numpy as np
import pytest
import torch
from scenes import leaves, scene_of

from unblur.estimate.fringes import Fringes, cell_spectrum


def fringes_of(picture):
    return Fringes.of(cell_spectrum(scene_of(picture))[None], 20)


def line(down, right):
    """(2, 1, 1, instants)."""
    return torch.tensor([down, right]).view(2, 1, 1, 1) * torch.linspace(-0.5, 0.5, 32)


def explained(fringes, places):
    return -float(fringes.unexplained(places, 0.2)[0])


def test_the_written_slope_is_that_of_the_cost():
    fringes = fringes_of(leaves())
    generator = torch.Generator().manual_seed(0)
    places, change = torch.randn(2, 2, 1, 1, 32, generator=generator)
    places = 1.5 * places.cumsum(-1)
    _, slope = fringes.unexplained(places, 0.2)
    ahead, behind = (explained(fringes, places + step * change) for step in (0.01, -0.01))
    assert float((slope * change).sum()) == pytest.approx((behind - ahead) / 0.02, rel=0.03)


def test_upright_stripes_are_not_taken_for_an_upright_shake():
    ground = leaves((200, 200))
    stripes = ground + np.random.default_rng(0).normal(0, 0.15, 200)
    shaken = np.mean([np.roll(ground, step, 0) for step in range(13)], 0)
    mimicked = max(explained(fringes_of(stripes), line(n, 0)) for n in (13, 40, 70))
    assert mimicked < explained(fringes_of(shaken), line(13, 0)) / 20
