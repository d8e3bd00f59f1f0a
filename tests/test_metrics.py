from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage.color import rgb2ycbcr
from skimage.metrics import structural_similarity

from unblur import InputError, Result
from unblur.bench.metrics import score_kernel, score_picture

LOPSIDED = np.arange(1.0, 16).reshape(3, 5) ** 2


def texture(shape, seed=0):
    return ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1, axes=(0, 1))


def wang(first, second):
    return structural_similarity(
        first, second, data_range=1, gaussian_weights=True, use_sample_covariance=False
    )


@pytest.mark.parametrize("shift", [(0, 0), (10, -10), (-3.25, 0), (0, 9.75), (2.5, -7.75)])
def test_a_shift_on_the_quarter_pixel_grid_costs_nothing(shift):
    result = texture((50, 61))
    score = score_picture(result, ndimage.shift(result, shift, order=1))
    assert (score.psnr, score.ssim) == pytest.approx((100, 1))


@pytest.mark.parametrize("border", [0, 1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_a_search_of_every_shift(border, seed):
    sharp = texture((24, 29), seed)
    result = ndimage.shift(sharp, (0.6, -1.3), mode="nearest") + texture((24, 29), 9) - 0.5
    inner = np.s_[border : 24 - border, border : 29 - border]
    shifts = product(np.arange(-border, border + 0.1, 0.25), repeat=2)
    moved = (ndimage.shift(result, shift, order=1)[inner] for shift in shifts)
    best = min(moved, key=lambda picture: np.mean((picture - sharp[inner]) ** 2))
    score = score_picture(result, sharp, border=border)
    assert score.psnr == pytest.approx(-10 * np.log10(np.mean((best - sharp[inner]) ** 2)))
    assert score.ssim == pytest.approx(wang(best, sharp[inner]))


@pytest.mark.parametrize(("side", "factor"), [(383, 1), (385, 2), (641, 3)])
def test_ssim_shrinks_large_pictures_as_wangs_code_does(side, factor):
    pair = [texture((side, side + 1), seed) for seed in (0, 1)]
    small = [ndimage.uniform_filter(p, factor, origin=factor % 2 - 1) for p in pair]
    expected = wang(*(picture[::factor, ::factor] for picture in small))
    assert score_picture(*pair, border=0).ssim == pytest.approx(expected)


def test_colour_is_scored_on_matlabs_y_at_any_depth():
    result, sharp = ((texture((45, 48, 3), seed) * 255).astype(np.uint8) for seed in (0, 1))
    expected = score_picture(*(rgb2ycbcr(picture)[..., 0] / 255 for picture in (result, sharp)))
    for pixels in (result, result / 255, result.astype(np.uint16) * 257):
        assert score_picture(pixels, sharp).psnr == pytest.approx(expected.psnr)


def test_grey_saved_as_rgb_is_still_grey():
    sharp = texture((45, 48))
    assert score_picture(np.dstack([sharp] * 3), sharp).psnr == 100


def test_isnr_is_the_gain_over_the_blurry_picture():
    sharp = texture((45, 48))
    score = score_picture(sharp + 0.001, sharp, blurry=sharp + 0.01)
    assert (score.psnr, score.isnr) == pytest.approx((60, 20))


@pytest.mark.parametrize(
    ("result", "sharp", "cause"),
    [
        (np.zeros((45, 46)), np.zeros((45, 48)), "46x45"),
        (np.zeros((40, 48)), np.zeros((40, 48)), "border"),
        (np.full((45, 48), np.nan), np.zeros((45, 48)), "NaN"),
        (texture((45, 48, 3)), np.zeros((45, 48)), "colour"),
        (np.zeros((45, 48, 5)), np.zeros((45, 48, 5)), "5 channels"),
    ],
)
def test_what_cannot_be_scored_is_refused(result, sharp, cause):
    with pytest.raises(InputError, match=cause):
        score_picture(result, sharp)


def test_kernel_scores_ignore_scale_place_and_canvas_but_not_a_flip():
    same = score_kernel(7 * np.pad(LOPSIDED, ((9, 1), (0, 4))), LOPSIDED)
    assert (same.mnc, same.rmse) == pytest.approx((1, 0), abs=1e-7)
    assert score_kernel(LOPSIDED[::-1, ::-1], LOPSIDED).mnc < 0.95


@pytest.mark.parametrize("margins", [((0, 0), (0, 1)), ((7, 0), (0, 8)), ((0, 5), (6, 0))])
def test_kernels_align_from_any_corner_of_odd_and_even_canvases(margins):
    padded = np.pad(LOPSIDED, margins)
    for pair in ((padded, LOPSIDED), (LOPSIDED, padded), (padded, np.pad(LOPSIDED, (0, 3)))):
        score = score_kernel(*pair)
        assert (score.mnc, score.rmse) == pytest.approx((1, 0), abs=1e-7)


def test_kernel_scores_of_a_point_against_a_box():
    score = score_kernel(np.ones((1, 1)), np.ones((3, 3)))
    assert score.mnc == pytest.approx(1 / 3)
    assert score.mse == pytest.approx(((8 / 9) ** 2 + 8 / 81) / 9)
    assert score.rmse == pytest.approx(score.mse**0.5)


def test_the_scorers_take_results_and_tensors():
    sharp = texture((45, 48, 3))
    found, kernel = sharp**1.1, np.arange(15, dtype=np.float32).reshape(3, 5)
    expected = score_picture(found, sharp, found)
    planes = torch.tensor(found, requires_grad=True).permute(2, 0, 1)
    result = Mock(Result, image=planes[None], kernel=kernel)
    for form in (planes, planes[None], found[None], result):
        assert score_picture(form, torch.tensor(sharp), form) == expected
    for form in (torch.tensor(kernel)[None, None], result):
        assert score_kernel(form, kernel[::-1]) == score_kernel(kernel, kernel[::-1])
    with pytest.raises(InputError, match="one picture"):
        score_picture(torch.stack([planes, planes]), sharp)
