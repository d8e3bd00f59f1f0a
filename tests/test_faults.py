"""Faulty pixels are found, and nothing that is picture is taken for one."""

import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scenes import blurred, decibels, gain, hook, leaves
from scipy import ndimage

import unblur
from unblur.observe import faults

SHAPE = 160, 176
SHARP = leaves(SHAPE)
BLURRY = blurred(SHARP, hook(), 0.004)


def found(picture, observed=None):
    """For an (H, W) or (H, W, channels) picture."""
    values = torch.tensor(np.atleast_3d(picture).astype(np.float32)).permute(2, 0, 1)
    observed = np.ones(values.shape[1:], bool) if observed is None else observed
    return faults.faulty_pixels(values, torch.tensor(observed)).numpy()


def scattered(count, cluster=(1, 1), seed=0):
    mask = np.zeros(SHAPE, bool)
    mask[tuple(np.random.default_rng(seed).integers(0, SHAPE, (count, 2)).T)] = True
    return ndimage.binary_dilation(mask, np.ones(cluster))


def stars(fwhm, sky=1000.0, count=60, seed=0):
    """Sampled at points, which leaves them narrower than a sensor's pixels would."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices(SHAPE)
    light = np.full(SHAPE, sky)
    for peak in np.geomspace(100, 2e5, count):
        y, x = random.uniform(0, SHAPE).round(random.integers(2))
        light += peak * 2 ** (-4 * ((rows - y) ** 2 + (columns - x) ** 2) / fwhm**2)
    return random.poisson(light).astype(float)


def through_jpeg(picture, quality):
    file = io.BytesIO()
    Image.fromarray(np.uint8(picture.clip(0, 1) * 255)).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (6e4, 1e5), (1e12, -3e12)])
def test_one_hot_pixel_is_found_in_any_units(scale, offset):
    hot = scattered(1)
    assert np.array_equal(found(np.where(hot, 30, BLURRY) * scale + offset), hot)


@pytest.mark.parametrize(("value", "share"), [(30, 0.99), (1.2, 0.9), (0, 0.8)])
def test_hundreds_of_hot_or_dead_pixels_are_found(value, share):
    stuck = scattered(300)
    flagged = found(np.where(stuck, value, BLURRY))
    assert flagged[stuck].mean() > share
    assert flagged[~stuck].sum() <= 3


def test_dead_pixels_are_found_on_blurred_edges():
    stripes = ndimage.gaussian_filter(0.5 + 0.5 * (np.indices(SHAPE).sum(0) % 24 < 12), 1.5)
    dead = np.zeros(SHAPE, bool)
    dead[5:-5:11, 5:-5:13] = True
    assert np.array_equal(found(np.where(dead, 0, stripes)), dead)


@pytest.mark.parametrize("cluster", [(1, 2), (2, 2), (3, 2), (3, 3)])
def test_small_clusters_are_found(cluster):
    hot = scattered(8, cluster)
    assert np.array_equal(found(np.where(hot, 10, BLURRY)), hot)


def test_a_fault_in_one_channel_is_found():
    picture, hot = blurred(leaves(SHAPE, 3), hook()), scattered(5)
    picture[hot, 2] = 2
    assert np.array_equal(found(picture), hot)


def test_a_dead_column_is_found():
    dead = np.indices(SHAPE)[1] == 70
    flagged = found(np.where(dead, 0, BLURRY + 1))
    assert flagged[dead].mean() > 0.95
    assert not flagged[~dead].any()


@pytest.mark.parametrize("degrees", [0, 7, 30, 45, 80])
def test_a_cosmic_ray_is_found_among_stars(degrees):
    along, angle = np.linspace(-12, 12, 2000), np.radians(degrees)
    path = 80.3 + along * np.sin(angle), 90.3 + along * np.cos(angle)
    charge = 200 * (1.5 + np.sin(along))
    track = np.histogram2d(*path, SHAPE, [(0, side) for side in SHAPE], weights=charge)[0]
    flagged = found(stars(3, count=12) + track)
    assert track[flagged].sum() > 0.97 * track.sum()
    assert not flagged[track == 0].any()


def test_a_hot_pixel_is_found_in_every_plane_of_a_volume():
    volume = torch.tensor(np.stack([BLURRY, BLURRY[::-1], BLURRY[:, ::-1]])).float()
    volume[:, 40, 50] = 9
    flagged = faults.faulty_pixels(volume[None], torch.ones_like(volume, dtype=torch.bool))
    assert torch.equal(flagged, volume == 9)


def test_bands_and_batches_do_not_change_the_answer(monkeypatch):
    picture = np.where(scattered(300), 30, BLURRY)
    whole = found(picture)
    monkeypatch.setattr(faults, "BAND", 1000)
    monkeypatch.setattr(faults, "BATCH", 500)
    assert np.array_equal(found(picture), whole)


@pytest.mark.parametrize("marker", [np.nan, np.inf, -9999])
def test_missing_pixels_are_no_evidence(marker):
    picture, observed = np.pad(BLURRY, ((20, 0), (0, 0))), np.ones((180, 176), bool)
    observed[:, :10] = observed[90, 90] = False
    picture[~observed], picture[100, 10] = marker, 30
    assert np.array_equal(found(picture, observed), (picture == 0) | (picture == 30))


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (8, 8), (40, 40)])
@pytest.mark.parametrize("observed", [True, False])
def test_an_empty_or_tiny_picture_has_no_faults(shape, observed):
    assert not found(np.zeros(shape), np.full(shape, observed)).any()


BARS = [((40, 40), (0, 0)), ((0, 0), (3, 61)), ((1, 0), (0, 2)), ((21, 30), (37, 12))]


@pytest.mark.parametrize("widths", BARS)
@pytest.mark.parametrize("black", [0, 16 / 255, -9999])
def test_bars_are_found(widths, black):
    picture = np.pad(BLURRY, widths, constant_values=black)
    assert np.array_equal(found(picture), picture == black)


@pytest.mark.parametrize("widths", BARS)
@pytest.mark.parametrize("quality", [50, 75, 92])
def test_bars_are_found_after_jpeg(widths, quality):
    picture = np.pad(blurred(leaves(SHAPE, 3), hook()), (*widths, (0, 0)))
    bars, flagged = picture[..., 0] == 0, found(through_jpeg(picture, quality))
    assert flagged[bars].all()
    assert not flagged[~ndimage.binary_dilation(bars)].any()


@pytest.mark.parametrize(("degrees", "grown"), [(1.5, False), (-8, False), (30, True)])
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("picture", [BLURRY, stars(3), stars(3) - 1000.5], ids=range(3))
def test_the_wedges_of_a_turned_frame_are_found(picture, order, degrees, grown):
    turned, cover = (
        ndimage.rotate(each, degrees, reshape=grown, order=order, mode="grid-constant")
        for each in (picture, np.ones(SHAPE))
    )
    flagged = found(turned)
    # Where the sky is 0, a pixel that was mixed with the fill is as good as any.
    assert flagged[cover < (0.5 if picture.min() > 0 else 1e-6)].mean() > 0.97
    assert not flagged[ndimage.binary_erosion(cover > 0.99, iterations=2)].any()


@pytest.mark.parametrize("sky", [0, 1000.5])
def test_the_notches_of_shifted_frames_are_found(sky):
    picture = stars(3) - sky
    picture[:12, :30] = picture[-20:, -9:] = 0
    assert np.array_equal(found(picture), picture == 0)


@pytest.mark.parametrize("fwhm", [1.5, 2, 4])
@pytest.mark.parametrize(
    "limits", [(None, None), (None, 5000), (1000, None), (1200, 65535)], ids=str
)
@pytest.mark.parametrize("count", [10, 60])
def test_stars_are_picture_even_if_undersampled_clipped_or_on_a_crushed_sky(fwhm, limits, count):
    assert not found(stars(fwhm, count=count).clip(*limits)).any()


def test_lamps_and_their_streaks_are_picture():
    night = SHARP / 20 + 40 * scattered(6) + 20 * scattered(3, (3, 3), seed=1)
    assert not found(blurred(night, hook(), gamma=1).clip(0, 1)).any()


@pytest.mark.parametrize("lamp", [3, 30, 3000])
@pytest.mark.parametrize("gamma", [1, 2.2])
def test_the_thin_tips_of_a_light_streak_in_the_dark_are_picture(lamp, gamma):
    night = 0.1 + SHARP / 20
    night[80, 100] = lamp ** (1 / gamma)
    assert not found(blurred(night, hook(), gamma=gamma).clip(0, 1)).any()


@pytest.mark.parametrize("slope", [0, 0.2])
@pytest.mark.parametrize("gamma", [1, 2.2])
def test_a_crushed_sky_over_a_straight_horizon_is_picture(slope, gamma):
    rows, columns = np.indices(SHAPE)
    night = blurred(SHARP * (rows > 50 + slope * columns), hook(), gamma=gamma)
    assert not found((255 * night - 4).round().clip(0)).any()


def test_a_small_shadow_in_a_bright_picture_is_picture():
    picture = (200 * BLURRY).round()
    picture[:20, :30], picture[:10, :15] = 6, 5
    assert not found(ndimage.gaussian_filter(picture, 1).round()).any()


def test_a_sharp_moon_on_black_is_picture():
    assert not found(SHARP * (np.hypot(*(np.indices(SHAPE) - 80)) < 60)).any()


@pytest.mark.parametrize("blur", [0, 1.5])
@pytest.mark.parametrize("negative", [False, True])
def test_print_and_its_paper_are_picture(blur, negative):
    page = Image.new("L", SHAPE, 255)
    ImageDraw.Draw(page).text((25, 30), "Fill in it, i.e. all: this.\n" * 8, 0)
    picture = ndimage.gaussian_filter(np.asarray(page), blur)
    assert not found(255 - picture if negative else picture).any()


def test_the_fine_detail_of_a_sharp_picture_is_picture():
    assert not found(SHARP + 0.3 * scattered(100)).any()


def restored(picture, **options):
    return unblur.deblur(picture, "fast", kernel=hook(), gamma=1, **options).image


def test_faults_come_back_unchanged_and_do_not_spoil_the_rest():
    spoilt = np.where(scattered(40), 30, BLURRY)
    spoilt[:20], spoilt[80, 60:90] = 0, 5
    faulty, result = spoilt != BLURRY, restored(spoilt)
    assert np.array_equal(result[faulty], spoilt[faulty])
    errors = decibels(result[None, ~faulty], SHARP[None, ~faulty])
    assert errors > decibels(restored(BLURRY)[None, ~faulty], SHARP[None, ~faulty]) - 1


@pytest.mark.parametrize("marker", [-9999, 0.5, np.finfo("f4").min])
def test_declared_no_data_is_missing(marker):
    marked = BLURRY.astype("f4")
    marked[60:80, 60:90] = marker
    hole = marked == np.float32(marker)
    result = restored(marked, recording=unblur.Recording(no_data=marker))
    assert np.array_equal(result[hole], marked[hole])
    assert np.array_equal(result[~hole], restored(np.where(hole, np.nan, marked))[~hole])


def test_the_blur_is_found_in_spite_of_a_hot_pixel():
    hot = scattered(1)
    result = unblur.deblur(np.where(hot, 30, BLURRY), "fast")
    assert result.status == "deblurred"
    assert gain(np.where(hot, SHARP, result.image), BLURRY, SHARP) > 4
