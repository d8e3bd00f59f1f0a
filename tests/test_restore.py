import numpy as np
import pytest
import torch
from scenes import blurred, decibels, hook, leaves
from scipy import ndimage, optimize, signal

import unblur
from unblur.restore import photo, variation
from unblur.restore.data import Data
from unblur.restore.ringing import without_ringing
from unblur.restore.variation import least_variation

SHARP = leaves()
BLURRY = blurred(SHARP, hook())


def restored(picture, kernel=None, **options):
    return unblur.deblur(picture, kernel=hook() if kernel is None else kernel, **options).image


def test_a_given_kernel_restores_in_place_up_to_the_borders():
    result = restored(BLURRY)
    assert decibels(result, SHARP, 10) > decibels(BLURRY, SHARP, 10) + 10
    rim = np.ones(SHARP.shape, bool)
    rim[6:-6, 6:-6] = False
    assert np.abs(result - SHARP)[rim].mean() < np.abs(BLURRY - SHARP)[rim].mean() / 1.5


def test_an_even_off_centre_kernel_keeps_its_position():
    kernel = np.zeros((6, 4))
    kernel[0, :3] = 3, 2, 1
    sharp_again = restored(blurred(SHARP, kernel / 6), kernel * 1000)
    assert decibels(sharp_again, SHARP, 10) > 40


def test_zeros_round_a_kernel_change_nothing():
    np.testing.assert_allclose(restored(BLURRY, np.pad(hook(), 7)), restored(BLURRY), atol=1e-4)


def test_strength_runs_from_the_input_to_sharper():
    noisy = blurred(SHARP, hook(), 0.02)
    results = [restored(noisy, strength=strength) for strength in (0, 0.5, 1, 2)]
    np.testing.assert_array_equal(results[0], noisy)
    change = [np.abs(result - noisy).mean() for result in results]
    assert (np.diff(change) > 0.003).all()


@pytest.mark.parametrize("noise", [0.01, 0.05])
def test_the_default_strength_follows_the_noise(noise):
    noisy = blurred(SHARP, hook(), noise)
    default, strong = (decibels(restored(noisy, strength=each), SHARP) for each in (1, 3))
    assert default > max(strong, decibels(noisy, SHARP) + 2)


@pytest.mark.parametrize("gamma", [1.0, 2.2])
def test_gamma_is_read_from_the_pixels(gamma):
    result = unblur.deblur(blurred(SHARP, hook(), gamma=gamma), kernel=hook())
    assert result.gamma == gamma
    assert decibels(result.image, SHARP, 10) > 31


def test_tiles_leave_no_seams(monkeypatch):
    sharp = leaves((100, 240), 3)
    blurry = blurred(sharp, hook())
    whole = restored(blurry)
    monkeypatch.setattr(photo, "TILE_SIDE", 80)
    tiled = restored(blurry)
    assert not np.array_equal(tiled, whole)
    assert decibels(tiled, sharp) > decibels(whole, sharp) - 0.3
    by_column = [np.abs(each - sharp).mean((0, 2))[6:-6] for each in (tiled, whole)]
    assert (by_column[0] - by_column[1]).max() < 1 / 255


def test_missing_pixels_stay_missing_and_do_not_ring():
    holed = BLURRY.copy()
    holed[50:60, 60:75] = np.nan
    result = restored(holed)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(holed))
    near = (slice(40, 70), slice(50, 85))
    assert np.nanmean(np.abs(result - SHARP)[near]) < np.nanmean(np.abs(holed - SHARP)[near]) / 2


def test_clipped_lights_do_not_ring():
    sharp = SHARP * 0.6
    sharp[60:68, 70:78] = 4
    blurry = blurred(sharp, hook()).clip(0, 1)
    result, near = restored(blurry, gamma=1).clip(0, 1), (slice(45, 85), slice(55, 95))
    sharp = sharp.clip(0, 1)
    assert decibels(result[near], sharp[near]) > decibels(blurry[near], sharp[near]) + 6


def test_stars_keep_their_flux_and_no_light_is_negative():
    sky = np.zeros((96, 96))
    sky[tuple(np.random.default_rng(0).integers(15, 81, (2, 20)))] = np.geomspace(1e3, 1e5, 20)
    counts = np.random.default_rng(1).poisson(ndimage.convolve(sky, hook()) + 2).astype(np.float32)
    result = restored(counts)
    assert result.min() >= 0
    assert result.sum() == pytest.approx(counts.sum(), rel=0.01)
    assert result.max() > 5 * counts.max()


def test_colour_is_kept_and_an_empty_channel_stays_empty():
    sharp = leaves(channels=3)
    blurry = blurred(sharp, hook()) * [1, 0.5, 0]
    result = restored(blurry)
    np.testing.assert_allclose(result.mean((0, 1)), blurry.mean((0, 1)), atol=0.002)
    assert np.abs(result[..., 2]).max() < 1e-4


def test_the_first_stage_reaches_an_independent_solvers_minimum():
    kernel, blurry = (
        hook()[4:9, 4:7] / hook()[4:9, 4:7].sum(),
        blurred(SHARP, hook(), 0.01)[:14, :12],
    )
    seen = np.ones(blurry.shape)
    seen[5:7, 3:6] = 0
    variance, energy = 1e-4, 0.01
    data = Data(*(torch.tensor(each) for each in (blurry[None], kernel, seen, 0 * seen)))
    ours = least_variation(data, variance, energy, 1500)[0][0].numpy()
    weight = variation.WEIGHT * variance / energy**0.5

    def cost(flat):
        sharp = flat.reshape(ours.shape)
        residual = seen * (signal.convolve(sharp[:18, :14], kernel, "valid") - blurry)
        steps = np.stack([np.roll(sharp, -1, axis) - sharp for axis in (0, 1)])
        lengths = np.sqrt((steps**2).sum(0) + 1e-10)
        slope = sum(
            np.roll(each, 1, axis) - each for axis, each in enumerate(weight * steps / lengths)
        )
        slope[:18, :14] += signal.correlate(residual, kernel)
        return (residual**2).sum() / 2 + weight * lengths.sum(), slope.ravel()

    options = {"maxiter": 3000, "ftol": 0, "gtol": 1e-9}
    best = optimize.minimize(
        cost, np.full(ours.size, 0.5), jac=True, method="L-BFGS-B", options=options
    )
    assert cost(ours)[0] == pytest.approx(best.fun, rel=0.005)
    assert decibels(ours[2:16, 1:13], best.x.reshape(ours.shape)[2:16, 1:13]) > 45


def test_a_lamp_far_above_white_shrinks_to_a_point():
    night = (SHARP / 3) ** 2.2
    night[60, 70] = 100
    blurry = blurred(night ** (1 / 2.2), hook(), gamma=2.2).clip(0, 1)
    assert (restored(blurry, gamma=2.2) > 0.7).sum() < (blurry > 0.7).sum() / 3


def test_the_first_stage_ends_once_it_has_converged_and_goes_on_behind_clipped_lights():
    def steps(sharp):
        blurry = torch.tensor(blurred(sharp, hook()).clip(0, 1)[None]).float()
        data = Data(blurry, torch.tensor(hook()).float(), blurry >= 0, blurry == 1)
        return least_variation(data, 0.004**2, 0.02, 60, settled=photo.FULL.settled)[1]

    lit = SHARP * 0.6
    lit[60:68, 70:78] = 4
    assert steps(0 * SHARP + 0.5) < steps(SHARP) < steps(lit) - 9


def test_ripples_on_flat_ground_are_taken_back_and_restored_detail_is_not():
    sharp = np.full((100, 300), 0.4)
    sharp[:, :60] = leaves((100, 60))
    rippled = sharp + 0.05 * np.sin(np.arange(300) * 0.2) * (np.arange(300) > 120)
    tensors = (blurred(sharp, hook(), 0.001)[None], rippled[None], hook())
    (calm,) = without_ringing(*(torch.tensor(each).float() for each in tensors)).numpy()
    assert calm[:, 150:].std() < rippled[:, 150:].std() / 4
    assert np.abs(calm - sharp)[:, :60].max() < 0.01
