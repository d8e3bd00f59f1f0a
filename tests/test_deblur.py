"""The blind methods, end to end."""

import io
from functools import cache
from unittest import mock

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image
from scenes import blurred, decibels, gain, hook, leaves, likeness
from scipy import ndimage

import unblur
from unblur.papers.debid.fit import debid

SHARP = leaves()
BLURRY = np.rint(255 * blurred(SHARP, hook())) / 255


@cache
def result_of(method):
    return unblur.deblur(BLURRY, method)


@pytest.mark.parametrize("method", ["fast", "ensemble", "debid"])
def test_the_blur_is_found_and_removed(method):
    result = result_of(method)
    assert (result.status, result.gamma) == ("deblurred", 1)
    assert likeness(result.kernel, hook()) > max(0.8, likeness(result.kernel, hook()[::-1, ::-1]))
    assert gain(result.image, BLURRY, SHARP) > 5


@pytest.mark.parametrize("method", ["fast", "ensemble", "debid"])
def test_the_kernel_follows_the_conventions(method):
    result = result_of(method)
    kernel = result.kernel
    assert all(side % 2 for side in kernel.shape)
    assert kernel.min() >= 0
    assert kernel.sum() == pytest.approx(1, abs=1e-5)
    assert (
        np.abs(np.subtract(ndimage.center_of_mass(kernel), np.array(kernel.shape) // 2)).max() < 1
    )
    assert decibels(ndimage.convolve(result.image, kernel), BLURRY, 15) > 40


def test_a_seed_gives_the_same_bytes_and_global_state_is_left_alone(capsys):
    before = torch.get_rng_state(), torch.get_num_threads(), torch.is_grad_enabled()
    with torch.inference_mode():
        again = unblur.deblur(BLURRY, "debid")
    assert again.image.tobytes() == result_of("debid").image.tobytes()
    assert again.kernel.tobytes() == result_of("debid").kernel.tobytes()
    assert torch.equal(torch.get_rng_state(), before[0])
    assert (torch.get_num_threads(), torch.is_grad_enabled()) == before[1:]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("scale", "offset"), [(0.37, 0), (3000, -700), (1e-12, 0), (1, 1e6)])
def test_exposure_and_units_do_not_matter(scale, offset):
    result = unblur.deblur(BLURRY * scale + offset, "ensemble")
    assert decibels((result.image - offset) / scale, result_of("ensemble").image) > 42


def test_blur_in_linear_light_is_recognised():
    blurry = blurred(SHARP, hook(), gamma=2.2)
    result = unblur.deblur(blurry, "ensemble")
    assert result.gamma == 2.2
    assert gain(result.image, blurry, SHARP) > 5


def test_defocus_is_removed():
    disc = np.hypot(*np.mgrid[-4:5, -4:5]) <= 4.2
    blurry = blurred(SHARP, disc / disc.sum())
    assert gain(unblur.deblur(blurry, "ensemble").image, blurry, SHARP) > 3


def test_the_region_decides_which_blur_is_found():
    both = np.hstack([BLURRY, blurred(SHARP, hook().T)])
    result = unblur.deblur(both, "fast", region=(144, 0, 144, 128))
    assert result.region == (144, 0, 144, 128)
    assert likeness(result.kernel, hook().T) > likeness(result.kernel, hook()) + 0.1


def test_pictures_that_share_a_blur_get_one_kernel():
    sharp = [leaves((90, 100), 3, seed=1), leaves((110, 80), seed=2)]
    blurry = [blurred(each, hook()) for each in sharp]
    results = unblur.deblur_together(blurry, steps=10)
    np.testing.assert_array_equal(results[0].kernel, results[1].kernel)
    assert min(map(gain, [result.image for result in results], blurry, sharp)) > 4


@pytest.mark.parametrize("method", ["fast", "debid"])
def test_a_sharp_picture_comes_back_unchanged(method):
    sharp = blurred(SHARP, np.ones((1, 1)))
    result = unblur.deblur(sharp, method)
    assert result.status == "sharp"
    assert result.kernel.tolist() == [[1]]
    np.testing.assert_array_equal(result.image, sharp)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (np.zeros((80, 80)), "flat"),
        (np.full((80, 80, 3), 200, np.uint8), "flat"),
        (np.random.default_rng(0).random((100, 100)), "noise"),
        (BLURRY[:32, :32], "too small"),
        (np.full((80, 80), np.nan), "too small"),
    ],
)
def test_a_picture_without_evidence_is_unharmed_and_the_status_says_why(picture, cause):
    result = unblur.deblur(picture)
    assert result.status == "uncertain"
    assert cause in result.message
    np.testing.assert_array_equal(result.image, picture)


def test_progress_rises_to_one_and_shows_the_kernel():
    seen = []
    unblur.deblur(BLURRY[:64, :64], steps=3, progress=seen.append)
    fractions = [each.fraction for each in seen]
    assert (np.diff(fractions) > -1e-9).all()
    assert fractions[-1] == 1
    assert {each.kernel.ndim for each in seen if each.kernel is not None} == {2}


def test_the_callback_can_cancel():
    def stop(progress):
        raise unblur.Cancelled

    with pytest.raises(unblur.Cancelled):
        unblur.deblur(BLURRY, progress=stop)


def test_a_sharp_subject_on_a_shaken_ground_is_not_ruined():
    sharp, subject = leaves((160, 240)), (slice(50, 120), slice(160, 220))
    blurry = blurred(sharp, hook())
    blurry[subject] = sharp[subject]
    result = unblur.deblur(blurry, "ensemble", region=(0, 0, 140, 160))
    assert decibels(result.image[subject], sharp[subject]) > 33
    assert gain(result.image[:, :140], blurry[:, :140], sharp[:, :140]) > 4


def test_an_earlier_result_restores_as_it_did():
    again = unblur.deblur(BLURRY, kernel=result_of("ensemble"))
    assert decibels(again.image, result_of("ensemble").image) > 80


@pytest.mark.parametrize("tile_side", [70, 300])
def test_the_networks_deblur_a_colour_jpeg_whole_or_in_tiles(tile_side, monkeypatch):
    monkeypatch.setattr("unblur.papers.debid.prior.TILE_SIDE", tile_side)
    sharp, file = leaves(channels=3), io.BytesIO()
    Image.fromarray(np.uint8(255 * blurred(sharp, hook()))).save(file, "JPEG", quality=92)
    blurry = np.array(Image.open(file))
    result = unblur.deblur(blurry, "debid", steps=3).image
    assert gain(result, blurry, sharp) > 3
    np.testing.assert_allclose(result.mean((0, 1)), blurry.mean((0, 1)), atol=1)


BARS = np.tile(np.repeat(np.random.default_rng(0).random(30) > 0.5, 4), (80, 1)).astype(float)


@pytest.mark.parametrize("drawing", [BARS, skimage.data.checkerboard()], ids=["bars", "chess"])
def test_a_hard_edged_drawing_is_sharp(drawing):
    assert unblur.deblur(drawing, "ensemble").status == "sharp"


def test_a_drawing_blurred_along_one_axis_is_not_sharp():
    drawing = (leaves() > 0.5).astype(float)
    assert unblur.deblur(blurred(drawing, np.full((1, 9), 1 / 9)), "ensemble").status == "deblurred"


def test_a_defocused_pattern_is_not_made_worse():
    wall, disc = skimage.data.brick()[:300, :300] / 255, np.hypot(*np.ogrid[-6:7, -6:7]) < 5.5
    blurry = blurred(wall, disc / disc.sum(), 0.01, gamma=2.2)
    assert gain(unblur.deblur(blurry, "ensemble").image, blurry, wall) >= 0


def test_a_sharp_pattern_is_not_taken_for_a_blur():
    wall = skimage.data.brick()
    result = unblur.deblur(wall)
    assert result.status != "deblurred"
    np.testing.assert_array_equal(result.image, wall)


def test_the_networks_run_when_named_and_only_then():
    for method, trains in (None, False), ("debid", True):
        with mock.patch("unblur.papers.debid.prior.debid", wraps=debid) as fit:
            unblur.deblur(BLURRY, method, kernel=hook(), gamma=1, steps=1)
        assert fit.called == trains
