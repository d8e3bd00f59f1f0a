"""A camera that rolled: the blur that varies over the frame."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scenes import blurred, decibels, gain, hook, leaves
from scipy import ndimage

import unblur
from unblur.api.verdict import COMPUTED, SHARP, after_motion
from unblur.blur.kernels import centroid
from unblur.blur.poses import Projection, kernel_at, middle_kernel
from unblur.blur.tone import Tone
from unblur.estimate.comparison import Comparison, compared
from unblur.estimate.motion import find_motion
from unblur.observe.scene import Scene
from unblur.progress import SILENT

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
    assert again.motion is result().motion


@pytest.mark.parametrize(("pitch", "row", "column"), [(1, 20, 370), (1, 280, 200), (2, 150, 30)])
def test_a_tiles_kernel_is_where_the_roll_takes_a_point(pitch, row, column):
    weights = np.zeros((9, 3, 3), np.float32)
    weights[8, 1, 1] = 1  # 4 pitches at the corners, 250 px from the middle
    motion, point = unblur.Motion(weights, pitch), np.zeros((301, 401))
    point[row, column] = 1
    expected = np.subtract(
        ndimage.center_of_mass(moved(point, -np.degrees(4 * pitch / 250))), (row, column)
    )
    tile = slice(row, row + 1), slice(column, column + 1)
    kernel = kernel_at(motion, *tile, point.shape, torch.ones(1))
    np.testing.assert_allclose(centroid(kernel), expected, atol=0.2)
    np.testing.assert_allclose(centroid(middle_kernel(motion, torch.ones(1))), 0, atol=1e-5)


def test_a_drawing_is_not_searched_for_a_motion():
    squares, stages = (np.indices((400, 400)) // 25).sum(0) % 2, set()
    found = unblur.deblur(squares * 1.0, progress=lambda now: stages.add(now.stage))
    assert found.status == "sharp"
    assert stages == {"Searching for the blur", "Finishing"}


def test_holes_and_flat_tiles_have_no_say_in_the_motion():
    planes = torch.from_numpy(ROLLED).float()[None]
    planes[:, :, 290:] = 0
    observed = torch.ones_like(planes, dtype=torch.bool)
    observed[:, :150, :150] = False
    scene = Scene.of(planes * observed, observed, planes > 1, Tone())
    motion = find_motion(scene, 15, SILENT)
    assert motion.weights.shape[1:] == (15, 15)
    assert compared(scene, motion, torch.ones(1, 1)).motion < -0.015


def test_the_projections_adjoint_is_its_transpose():
    generator = torch.Generator().manual_seed(0)
    weights, kernels = (torch.rand(n, 7, 7, generator=generator) for n in (5, 6))
    rows, columns = [slice(0, 9), slice(9, 20)], [slice(0, 9), slice(5, 15), slice(20, 30)]
    project = Projection(weights, rows, columns, (20, 30))
    forward, back = project(weights) * kernels, project.adjoint(kernels) * weights
    assert float(forward.sum()) == pytest.approx(float(back.sum()))


@pytest.mark.parametrize(
    ("first", "motion", "kernel", "peak", "taken"),
    [
        (COMPUTED, -0.04, -0.02, 0.1, True),
        (COMPUTED, -0.04, -0.038, 0.1, False),
        (SHARP, -0.04, -0.038, 0.1, True),
        (SHARP, -0.01, 0, 0.1, False),
        (SHARP, -0.04, 0, 0.5, False),
    ],
)
def test_a_motion_needs_a_clear_lead_and_more_than_a_dot(first, motion, kernel, peak, taken):
    verdict = after_motion(
        first, Comparison(motion, kernel, peak, 0.5, False), torch.ones(3, 5) / 15
    )
    assert (verdict is not None) == taken


def test_a_motion_that_grew_into_speckle_is_turned_down():
    planes = torch.from_numpy(ROLLED).float()[None]
    scene = Scene.of(planes, planes.isfinite(), planes > 1, Tone())
    speckle = np.float32(np.random.default_rng(0).random((1, 41, 41)) > 0.98)
    trial = compared(scene, unblur.Motion(speckle / speckle.sum(), 2), torch.ones(3, 3) / 9)
    assert trial.runaway
    assert after_motion(SHARP, replace(trial, motion=-1), torch.ones(3, 3) / 9) is None


def test_a_light_streak_that_the_kernel_misses_a_little_does_not_ring():
    night = 0.1 + leaves((160, 200)) / 20
    lit = night.copy()
    lit[80, 100] = 30
    # The camera's tone curve makes the streak's shape differ from the kernel's.
    blurry = blurred(lit, hook(), 0.001, gamma=2.2).clip(0, 1)
    weights = np.pad(hook(), ((0, 0), (1, 1))).astype(np.float32)[None]
    earlier = unblur.Result(blurry, hook(), 1, "deblurred", "", motion=unblur.Motion(weights, 1))
    around = np.zeros(night.shape, bool)
    around[50:110, 70:130], around[70:90, 90:110] = True, False
    error = (unblur.deblur(blurry, kernel=earlier).image - night)[around]
    assert np.abs(error).max() < 0.06
