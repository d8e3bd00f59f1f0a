"""Counted light in a plane: photometry, the noise, the PSF from stars, and who gets which prior."""

import numpy as np
import pytest
import torch
from counts_support import SKY, counted, nebula, seeing, shares, stars
from scenes import blurred, hook, leaves
from scipy import ndimage, signal

import unblur
from unblur.api.arrays import unpack
from unblur.blur.kernels import on_canvas
from unblur.choose.sources import holds_sources
from unblur.observe.counts import measure_counts

COUNTS = unblur.Recording(counts=True)
PSF = seeing()
FIELD = stars(PSF)


def assert_photometry(image, field, sky=SKY):
    np.testing.assert_allclose(shares(image, field, 8, sky), 1, atol=0.04)
    assert shares(image, field, 2, sky).min() > 0.85
    assert abs(np.median(image - sky)) < 0.07 * np.median(sky) ** 0.5
    assert ((image - sky) / np.sqrt(sky)).min() > -4


def difference(kernel, truth):
    return np.abs(on_canvas(torch.tensor(kernel), truth.shape).numpy() - truth).sum()


@pytest.mark.parametrize("sky", [SKY, 0.5])
def test_stars_keep_their_flux_and_the_sky_its_level(sky):
    field = stars(PSF, 1, sky)
    assert_photometry(unblur.deblur(field.counts, kernel=PSF).image, field, sky)


def test_stars_on_a_nebula_have_no_ring():
    glow = SKY + 2000 * np.exp(-((np.indices((104, 104)) - 45) ** 2).sum(0) / 2500)
    field = stars(PSF, 2, glow, (1e5, 6e5))
    assert_photometry(unblur.deblur(field.counts, kernel=PSF).image, field, glow)


def test_a_lopsided_psf_leaves_stars_in_place_and_their_colours_alone():
    field, tints = stars(hook(), sky=0), np.array([1, 0.5, 0.2])
    colours = np.stack([stars(hook(), fluxes=(2e4 * t, 6e5 * t)).counts for t in tints], -1)
    image = unblur.deblur(colours, kernel=hook()).image
    for plane, tint in zip(np.moveaxis(image, -1, 0), tints, strict=True):
        np.testing.assert_allclose(shares(plane, field, 1), tint, rtol=0.08)


def test_tiles_leave_no_seam():
    counts = np.tile(FIELD.counts, 9)[:60]
    image = unblur.deblur(counts, kernel=PSF).image
    np.testing.assert_allclose(image[:, 416:520].sum(), image[:, 104:208].sum(), rtol=0.002)
    assert np.median(np.abs(image[:, 416:520] - image[:, 104:208])) < 1


def test_a_sky_that_was_taken_off_and_gaps_in_it_stay():
    counts = FIELD.counts - SKY
    counts[:, 34:38] = np.nan
    image = unblur.deblur(counts, kernel=PSF, recording=COUNTS).image
    assert np.array_equal(np.isnan(image), np.isnan(counts))
    assert_photometry(np.nan_to_num(image) + SKY, FIELD)


def test_clipped_stars_widen_the_type_and_do_not_ring():
    field = stars(PSF, fluxes=(2e4, 6e6))
    result = unblur.deblur(field.counts.clip(0, 65535).astype(np.uint16), kernel=PSF)
    assert result.image.dtype == np.float32
    assert "float32" in result.message
    assert result.image.min() > SKY - 4 * SKY**0.5
    np.testing.assert_allclose(shares(result.image, field, 8), 1, atol=0.1)


def test_counts_that_fit_keep_their_type():
    counts = stars(PSF, fluxes=(5e3, 4e4)).counts.astype(np.uint16)
    assert unblur.deblur(counts, kernel=PSF).image.dtype == np.uint16


def test_the_gain_and_offset_are_measured():
    light = np.linspace(5, 900, 300) * np.ones((300, 1))
    rng = np.random.default_rng(0)
    values = torch.tensor(3 * rng.poisson(light) + rng.normal(1000, 6, light.shape)).float()
    noise = measure_counts(values, values > 0)
    assert noise.photon == pytest.approx(3, rel=0.2)
    assert noise.constant + noise.photon * 1600 == pytest.approx(36 + 3 * 600, rel=0.1)


def test_noise_that_stacking_has_smoothed_counts_in_full():
    values = ndimage.uniform_filter(np.random.default_rng(0).normal(0, 10, (400, 400)), 2)
    values = torch.tensor(values).float()
    assert 60 < measure_counts(values, values < 99).constant < 120


def test_stars_in_a_stacked_frame_do_not_pass_for_noise():
    stacked = ndimage.uniform_filter(np.tile(FIELD.counts, (2, 2)), 2)
    values = torch.tensor(stacked)
    assert measure_counts(values, values > 0).photon < 6


def test_faint_neighbours_stay_out_of_the_psf():
    rng, light = np.random.default_rng(0), np.full((200, 200), float(SKY))
    light[tuple(rng.integers(0, 200, (2, 170)))] += 500 * rng.pareto(0.7, 170).clip(0, 500)
    kernel = unblur.deblur(counted(light, seeing(1.5, 9)), kernel="stars", steps=1).kernel
    assert len(kernel) > 21
    assert 1 - on_canvas(torch.tensor(kernel), (17, 17)).sum() < 1e-4


def test_a_given_noise_and_background_are_used():
    def restored(**options):
        return unblur.deblur(FIELD.counts, kernel=PSF, **options).image

    assert_photometry(restored(noise=(SKY**0.5, 1), background=SKY - 10), FIELD)
    assert shares(restored(noise=3000), FIELD, 2).min() < 0.5
    assert restored(background=SKY + 50).min() == pytest.approx(SKY + 50, abs=0.1)


@pytest.mark.parametrize(
    "options", [{"noise": -1}, {"noise": (1, 2, 3)}, {"noise": "3"}, {"background": np.nan}]
)
def test_a_bad_noise_or_background_is_refused(options):
    with pytest.raises(unblur.InputError, match=next(iter(options))):
        unblur.deblur(FIELD.counts, kernel=PSF, **options)


def test_trailed_stars_give_their_psf_unasked_and_it_repeats_the_result():
    trail = signal.convolve(np.eye(7)[::-1] / 7, seeing(1.1, 15))
    field = stars(trail, 3, fluxes=(5e4, 1e6))
    result = unblur.deblur(field.counts)
    assert "9 stars" in result.message
    assert difference(result.kernel, trail) < 0.06
    assert_photometry(result.image, field)
    assert np.array_equal(unblur.deblur(field.counts, kernel=result.blur).image, result.image)


def test_the_psf_leaves_out_clipped_stars_galaxies_and_hot_pixels():
    light = np.full((104, 104), float(SKY))
    light[36, 36] = 2e7
    light += 2e6 * ndimage.gaussian_filter(1.0 * (np.indices((104, 104)) == 68).all(0), 4)
    counts = (counted(light, PSF) + FIELD.counts - SKY).clip(0, 65535)
    counts[4, 60] = 50000
    assert difference(unblur.deblur(counts, kernel="stars", steps=1).kernel, PSF) < 0.08


def test_a_grid_of_spots_between_the_pixels_gives_one_spot():
    down, across = np.indices((100, 100)) % 12.5 - 6.2
    spots = 3000 * np.exp(-(down**2 + across**2) / 4.5)
    kernel = unblur.deblur(np.random.default_rng(0).poisson(SKY + spots), steps=1).kernel
    spot = np.exp(-((np.indices((15, 15)) - 7) ** 2).sum(0) / 4.5)
    assert difference(kernel, spot / spot.sum()) < 0.06


def test_each_channel_gets_the_psf_of_its_own_stars():
    colours = np.stack([stars(seeing(width)).counts for width in (1.4, 2.2)])
    result = unblur.deblur(colours, kernel="stars", alpha=False)
    for plane, kernel, width in zip(result.image, result.blur.kernels, (1.4, 2.2), strict=True):
        assert difference(kernel, seeing(width)) < 0.06
        assert_photometry(plane, FIELD)


def test_sharp_stars_and_no_stars_are_left_alone():
    assert unblur.deblur(stars(seeing(0.7)).counts).status == "sharp"
    sky = counted(np.full((64, 64), SKY), PSF)
    result = unblur.deblur(sky, kernel="stars")
    assert result.status == "uncertain"
    assert np.array_equal(result.image, sky)


def gets_sources(image, recording, kernel=PSF):
    _, observation = unpack(image, "auto", False, recording, torch.device("cpu"))
    return holds_sources(observation, torch.tensor(kernel))


def test_photos_keep_the_photo_prior_even_as_counts_or_with_lamps():
    assert not gets_sources(counted(3000 * leaves(), PSF), COUNTS)
    night = 0.15 * leaves((104, 104)) + (stars(np.ones((1, 1)), sky=0).counts > 0) * 40
    night = blurred(night, hook()).clip(0, 1)
    for recording in (unblur.Recording(), unblur.Recording(camera=True)):
        assert not gets_sources(night, recording, hook())


def test_a_nebula_is_no_worse_than_as_a_photo():
    truth = SKY + nebula()
    counts = counted(truth, PSF)
    assert gets_sources(counts, COUNTS)
    assert not gets_sources(counts, unblur.Recording())
    as_counts, as_photo = (
        np.std(unblur.deblur(counts, kernel=PSF, gamma=1, recording=each).image - truth)
        for each in (COUNTS, None)
    )
    assert as_counts < min(as_photo, 0.8 * np.std(counts - truth))
