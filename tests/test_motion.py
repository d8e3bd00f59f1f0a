"""A camera that rolled: the blur that varies over the frame."""

from functools import cache

import numpy as np
import pytest
import torch
from scenes import blurred, decibels, gain, hook, leaves
from scipy import ndimage

import unblur
from unblur.blur.kernels import centroid
from unblur.blur.model import Trust
from unblur.blur.motion import Projection
from unblur.blur.tone import LINEAR

STILL = np.block([[leaves((112, 140), seed=3 * i + j) for j in range(3)] for i in range(3)])
CORNER = np.s_[:130, :150]


def moved(picture, degrees, right=0):
    turned = ndimage.rotate(picture, degrees, reshape=False, order=1, mode="nearest")
    return ndimage.shift(turned, (0, right), order=1, mode="nearest")


ROLLED = np.mean([moved(STILL, 1.3 * t, 3 * t) for t in np.linspace(-1, 1, 17)], 0)
ROLLED += np.random.default_rng(0).normal(0, 0.003, ROLLED.shape)


@cache
def result():
    return unblur.deblur(ROLLED, gamma=1)


def test_a_roll_is_removed_in_the_corners_too():
    found = result()
    assert (found.status, "varies" in found.message) == ("deblurred", True)
    assert found.motion.weights.sum() == pytest.approx(1, abs=1e-3)
    assert max(map(abs, centroid(torch.from_numpy(found.kernel)))) < 1
    assert gain(found.image, ROLLED, STILL) > 2
    one_kernel = unblur.deblur(ROLLED, kernel=found.kernel, gamma=1).image
    assert gain(found.image[CORNER], one_kernel[CORNER], STILL[CORNER]) > 2


def test_an_earlier_result_lends_its_whole_motion():
    again = unblur.deblur(ROLLED, kernel=result())
    assert decibels(again.image, result().image) > 80
    assert again.motion.weights is result().motion.weights


@pytest.mark.parametrize(("pitch", "row", "column"), [(1, 20, 370), (1, 280, 200), (2, 150, 30)])
def test_a_tiles_kernel_is_where_the_roll_takes_a_point(pitch, row, column):
    weights = np.zeros((9, 3, 3), np.float32)
    weights[8, 1, 1] = 1  # 4 pitches at the corners, 250 px from the middle
    motion, point = unblur.Motion(weights, pitch, frame=(301, 401)), np.zeros((301, 401))
    point[row, column] = 1
    expected = np.subtract(
        ndimage.center_of_mass(moved(point, -np.degrees(4 * pitch / 250))), (row, column)
    )
    kernel = torch.tensor(motion.kernel_at((row, column)))
    np.testing.assert_allclose(centroid(kernel), expected, atol=0.2)
    np.testing.assert_allclose(centroid(torch.tensor(motion.kernel)), 0, atol=1e-5)


def test_a_drawing_is_not_searched_for_a_motion():
    squares, stages = (np.indices((400, 400)) // 25).sum(0) % 2, set()
    found = unblur.deblur(squares * 1.0, progress=lambda now: stages.add(now.stage))
    assert found.status == "sharp"
    assert stages == {"Searching for the blur", "Finishing"}


def test_the_projections_adjoint_is_its_transpose():
    generator = torch.Generator().manual_seed(0)
    weights, kernels = (torch.rand(n, 7, 7, generator=generator) for n in (5, 6))
    rows, columns = [slice(0, 9), slice(9, 20)], [slice(0, 9), slice(5, 15), slice(20, 30)]
    project = Projection(weights, rows, columns, (20, 30))
    forward, back = project(weights) * kernels, project.adjoint(kernels) * weights
    assert float(forward.sum()) == pytest.approx(float(back.sum()))


def test_a_light_streak_that_the_kernel_misses_a_little_does_not_ring():
    night = 0.1 + leaves((160, 200)) / 20
    lit = night.copy()
    lit[80, 100] = 30
    # The camera's tone curve makes the streak's shape differ from the kernel's.
    blurry = blurred(lit, hook(), 0.001, gamma=2.2).clip(0, 1)
    weights = np.pad(hook(), ((0, 0), (1, 1))).astype(np.float32)[None]
    earlier = unblur.Motion(weights, 1, frame=night.shape, curve=LINEAR, trust=Trust(estimated=True))
    around = np.zeros(night.shape, bool)
    around[50:110, 70:130], around[70:90, 90:110] = True, False
    error = (unblur.deblur(blurry, kernel=earlier).image - night)[around]
    assert np.abs(error).max() < 0.06
