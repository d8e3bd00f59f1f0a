"""A PSF in any of the ways that people store it gives the clean kernel, or is refused."""

import numpy as np
import pytest
import torch
from scenes import blurred, decibels, hook, leaves
from scipy import ndimage, special

from unblur import InputError, deblur
from unblur.blur.psf import clean_kernel


def radius(*shape):
    return np.sqrt(
        sum((axis - n // 2) ** 2 for axis, n in zip(np.indices(shape), shape, strict=True))
    )


def gaussian(deviation, *shape):
    return np.exp(-(radius(*shape) ** 2) / (2 * deviation**2))


def moffat(width, power, *shape):
    return (1 + (radius(*shape) / width) ** 2) ** -power


def widefield(depth=15, side=33):
    widths = np.hypot(1.3, 0.6 * (np.arange(depth) - depth // 2))
    return np.stack([gaussian(width, side, side) / width**2 for width in widths])


def as_kernel(psf):
    return np.pad(psf / psf.sum(), [(0, 1 - n % 2) for n in psf.shape])


def misplaced_light(given, psf):
    return np.abs(clean_kernel(given).numpy() - as_kernel(psf)).sum() / 2


VIBRATION = np.histogram(np.sin(np.linspace(0, 2 * np.pi, 9999)), 21)[0].astype(float)
SHAKE = np.pad(hook(), ((6, 6), (9, 8)))
TRUE_KERNELS = {
    "point": np.ones((1, 1)),
    "shift": np.pad([[1.0]], ((0, 2), (0, 2))),
    "box": np.ones((21, 21)),
    "even box": np.ones((8, 16)),
    "random": np.random.default_rng(0).random((21, 21)),
    "disc": 1.0 * (radius(31, 31) <= 15.5),
    "disc with a bright rim": (radius(31, 31) <= 15.5) * (20 + radius(31, 31)),
    "ring": 1.0 * (abs(radius(31, 31) - 14) < 1.5),
    "triangle": np.tri(25),
    "row": np.ones((1, 19)),
    "fading column": np.geomspace(1, 0.01, 19)[:, None],
    "vibration": VIBRATION[None],
    "diagonal vibration": np.diag(VIBRATION),
    "double image": np.diag([1, 0, 0, 0, 0, 0, 0, 0, 0.7]),
    "diagonal": np.eye(21),
    "other diagonal": np.eye(20)[::-1],
    "fading diagonal": np.diag(np.linspace(1, 0.1, 21)),
    "soft diagonal": ndimage.gaussian_filter(np.eye(21), 1),
    "corner of a square": np.pad(np.zeros((16, 16)), ((1, 0), (1, 0)), constant_values=1),
    **{f"gaussian {width}": gaussian(width, 17, 17) for width in (1, 3, 5, 8, 20)},
    "gaussian off centre": gaussian(8, 31, 31)[:21, 6:],
    **{f"moffat {power}": moffat(3, power, 31, 31) for power in (0.75, 1, 1.5, 3)},
    "moffat cut early": moffat(5, 2.5, 11, 11),
    "core and halo": gaussian(1.5, 41, 41) + 0.01 * gaussian(12, 41, 41),
    "airy": (special.j1(radius(41, 41) + 1e-9) / (radius(41, 41) + 1e-9)) ** 2,
    "shake": hook(),
    "shake off centre": np.pad(hook(), ((0, 12), (0, 12))),
    "widefield": widefield(),
    "even widefield": widefield(16, 16),
    "cube": np.ones((5, 7, 9)),
}


@pytest.mark.parametrize("name", TRUE_KERNELS)
def test_a_true_kernel_is_only_scaled_and_given_odd_sides(name):
    assert misplaced_light(3e4 * TRUE_KERNELS[name], TRUE_KERNELS[name]) < 1e-6


@pytest.mark.parametrize(
    "given",
    [hook()[None, None], hook().tolist(), torch.tensor(hook(), requires_grad=True)[None]],
    ids=["spare axes", "list", "tensor"],
)
def test_any_array_will_do(given):
    assert misplaced_light(given, hook()) < 1e-6


def test_the_given_array_is_left_alone():
    given = torch.tensor(5 * hook())
    assert clean_kernel(given).dtype == torch.float32
    assert np.array_equal(given, 5 * hook())


def test_slightly_negative_wings_become_zero():
    assert misplaced_light(np.where(SHAKE > 0, SHAKE, -1e-5), SHAKE) < 1e-6


CENTRED = {
    "odd": moffat(5, 3, 31, 31),
    "even": moffat(5, 3, 32, 24),
    "tight": gaussian(2, 9, 9),
    "small": gaussian(1, 5, 5),
    "row": gaussian(2, 1, 15),
    "line": np.pad(np.ones((1, 15)), ((7, 7), (4, 4))),
    "diagonal": np.pad(np.eye(15), 2),
    "arc": np.pad((abs(radius(21, 21) - 9) < 1) * np.tri(21), 1),
    "disc": 1.0 * (radius(21, 21) < 8),
    "shake": SHAKE,
    "volume": widefield(16),
}


@pytest.mark.parametrize("name", CENTRED)
def test_fft_order_is_undone(name):
    assert misplaced_light(np.fft.ifftshift(CENTRED[name]), CENTRED[name]) < 1e-6


def test_fft_order_is_undone_if_it_is_a_pixel_out_or_only_within_planes():
    psf = CENTRED["odd"]
    assert misplaced_light(np.fft.fftshift(psf), psf) < 1e-6
    assert misplaced_light(np.fft.ifftshift(psf)[::-1], psf) < 1e-6
    assert misplaced_light(np.fft.ifftshift(widefield(), (1, 2)), widefield()) < 1e-6


@pytest.mark.parametrize("psf", [np.ones((1, 1)), gaussian(1, 7, 7)])
def test_a_psf_that_was_padded_into_a_corner_is_refused(psf):
    with pytest.raises(InputError, match="one edge or corner"):
        clean_kernel(np.pad(psf, (0, 30)))


BEADS = {
    "gaussian": gaussian(2, 31, 31),
    "tight": gaussian(1.5, 15, 15),
    "moffat": moffat(5, 3, 41, 41),
    "off centre": gaussian(2, 41, 41)[8:, :36],
    "shake": SHAKE,
    "volume": widefield(),
}


@pytest.mark.parametrize("name", BEADS)
@pytest.mark.parametrize(("offset", "noise"), [(100, 0), (100, 3), (2000, 10), (0, 10)])
def test_a_bead_loses_the_cameras_offset_and_noise(name, offset, noise):
    psf = BEADS[name]
    bead = np.random.default_rng(0).normal(offset + 3000 * psf / psf.max(), noise)
    assert misplaced_light(bead, psf) < (0.12 if psf.ndim == 3 else 0.05)


def test_a_bead_in_fft_order_is_mended_twice():
    psf = BEADS["gaussian"]
    bead = np.random.default_rng(0).poisson(500 + 5000 * psf)
    assert misplaced_light(np.fft.ifftshift(bead), psf) < 0.04


@pytest.mark.parametrize(("floor", "noise"), [(0.003, 0.001), (1, 0.2)])
def test_an_estimate_that_sums_to_one_keeps_its_own_floor(floor, noise):
    estimate = as_kernel(np.random.default_rng(0).normal(floor + BEADS["gaussian"], noise).clip(0))
    assert misplaced_light(estimate, estimate) < 1e-6


def test_a_bead_loses_its_offset_even_if_it_was_scaled_to_sum_to_one():
    bead = np.random.default_rng(0).poisson(100 + 3000 * BEADS["gaussian"])
    assert misplaced_light(as_kernel(bead), BEADS["gaussian"]) < 0.05


def test_a_bead_that_is_lost_in_noise_is_refused():
    with pytest.raises(InputError, match="times the noise"):
        clean_kernel(np.random.default_rng(0).normal(100 + 12 * BEADS["gaussian"], 3))


@pytest.mark.parametrize("step", [1, 2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_a_photo_is_refused(step, seed):
    photo = leaves(channels=3, seed=seed)
    grey = photo.mean(2)
    for given in photo, grey, grey**4, blurred(grey, hook()):
        with pytest.raises(InputError, match="a photo"):
            clean_kernel(given[::step, ::step])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("disc", "real numbers"),
        ([[1], [1, 2]], "real numbers"),
        (hook() * 1j, "real numbers"),
        (np.ones(5), "shape"),
        (np.ones((2, 2, 3, 3)), "shape"),
        (np.ones((0, 3)), "shape"),
        (hook() * np.nan, "NaN"),
        (np.zeros((9, 9)), "no positive"),
        ([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], "too negative"),
    ],
)
def test_what_is_no_blur_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        clean_kernel(given)


def test_a_stored_psf_gives_the_clean_ones_result():
    sharp = leaves((80, 96))
    blurry = blurred(sharp, hook())
    bead = np.random.default_rng(0).normal(100 + 5000 * SHAKE / SHAKE.max(), 3)
    clean, *others = (
        decibels(deblur(blurry, "fast", kernel=kernel, gamma=1).image, sharp)
        for kernel in (SHAKE, np.fft.ifftshift(SHAKE), bead)
    )
    assert others == pytest.approx([clean, clean], abs=0.3)
    with pytest.raises(InputError, match="a photo"):
        deblur(blurry, "fast", kernel=sharp[:60, :60])
