"""A camera that rolled: the blur that varies over the frame."""

from functools import cache

import numpy as np
import pytest
import torch
from scenes import blurred, decibels, gain, hook, leaves, likeness, observation_of, scene_of
from scipy import ndimage

import unblur
from unblur.blur.kernels import centroid
from unblur.blur.model import Trust
from unblur.blur.motion import Projection
from unblur.blur.tone import LINEAR
from unblur.choose.verdict import NO_BLUR
from unblur.estimate.evidence import Evidence
from unblur.estimate.motion import find_motion, polish_motion
from unblur.estimate.proposals import Proposals
from unblur.observe.scenes import Scenes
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


def test_a_drawing_is_not_searched():
    squares, stages = (np.indices((400, 400)) // 25).sum(0) % 2, set()
    found = unblur.deblur(squares * 1.0, progress=lambda now: stages.add(now.stage))
    assert found.status == "sharp"
    assert stages == {"Finishing"}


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
    earlier = unblur.Motion(
        weights, 1, frame=night.shape, curve=LINEAR, trust=Trust(estimated=True)
    )
    around = np.zeros(night.shape, bool)
    around[50:110, 70:130], around[70:90, 90:110] = True, False
    error = (unblur.deblur(blurry, kernel=earlier).image - night)[around]
    assert np.abs(error).max() < 0.06


def shaken_texture():
    """A texture with no edges under a curved shake with roll, and the shake's kernel at a place."""
    radius = np.hypot(np.fft.fftfreq(360)[:, None], np.fft.fftfreq(440)) + 0.01
    grains = np.random.default_rng(0).standard_t(2.5, radius.shape).clip(-30, 30)
    texture, time = np.fft.ifft2(np.fft.fft2(grains) / radius).real, np.linspace(-1, 1, 40)
    texture = 0.5 + 0.08 * texture / texture.std()

    def exposed(picture):
        poses = zip(5 * time**2 - 1.7, 7 * time + 2 * time**3, 0.5 * time, strict=True)
        return np.mean(
            [np.roll(moved(picture, turn, right), round(down), 0) for down, right, turn in poses], 0
        )

    points = np.zeros(texture.shape)
    points[180, 220] = points[60, 70] = 1
    trails = exposed(points)
    noisy = exposed(texture) + np.random.default_rng(1).normal(0, 0.003, texture.shape)
    return noisy, lambda row, column: trails[row - 20 : row + 21, column - 20 : column + 21]


def test_the_path_of_a_shake_is_found_in_a_texture_the_right_way_round_and_with_its_roll():
    picture, trail = shaken_texture()
    found = Proposals(Scenes([observation_of(picture)]), LINEAR, 60)
    first, *_ = [found.add_path(zoom, SILENT) for zoom in (0.62, 1, None)]
    path = found.best_path.blur
    assert found.best_path.score < min(NO_BLUR, 2 * first.score)
    for place in (180, 220), (60, 70):
        assert likeness(path.kernel_at(place), trail(*place)) > 0.8
    assert likeness(path.kernel, trail(60, 70)) < likeness(path.kernel_at((60, 70)), trail(60, 70))


def test_the_polish_evens_out_a_motions_weights():
    true = np.pad(hook(), ((2, 2), (3, 3))).astype(np.float32)
    rough = np.float32(true > 0.15 * true.max())
    picture = blurred(leaves((170, 170)), hook())
    start = unblur.Motion(rough[None] / rough.sum(), 1, frame=picture.shape)
    polished = polish_motion(scene_of(picture), start, SILENT)
    assert likeness(polished.kernel, true) > likeness(rough, true) + 0.05


def test_holes_and_flat_cells_have_no_say_in_the_motion():
    picture = ROLLED.copy()
    picture[:, 290:], picture[:150, :150] = 0, np.nan
    motion = find_motion(scene_of(picture), 15, SILENT)
    fits = Evidence(scene_of(picture)).fits(motion)
    assert motion.weights.shape[1:] == (15, 15)
    assert fits.mean(fits.spectrum) < -0.015
    polished = Evidence(scene_of(picture)).fits(polish_motion(scene_of(picture), motion, SILENT))
    assert polished.mean(polished.spectrum) < -0.015
