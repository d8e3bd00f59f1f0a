import numpy as np
import pytest
from scipy import ndimage

from unblur import InputError
from unblur.blur.simulate import (
    defocus_kernel,
    degrade,
    gaussian_kernel,
    motion_kernel,
    shake_kernel,
)

LOPSIDED = np.arange(15.0).reshape(3, 5) ** 2 / (np.arange(15.0) ** 2).sum()


@pytest.mark.parametrize("size", [1, 2, 6.5, 21])
@pytest.mark.parametrize("make", [shake_kernel, motion_kernel, defocus_kernel, gaussian_kernel])
def test_kernels_keep_the_conventions(make, size):
    kernel = make(size)
    side = len(kernel)
    assert kernel.shape == (side, side)
    assert side % 2 == 1
    assert kernel.min() >= 0
    assert kernel.sum() == pytest.approx(1)
    assert ndimage.center_of_mass(kernel) == pytest.approx((side // 2, side // 2), abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_shake_has_its_extent_and_follows_its_seed(seed):
    kernel = shake_kernel(19, seed)
    assert np.ptp(np.nonzero(kernel), axis=1).max() + 1 in (19, 20)
    assert ndimage.label(kernel > 0)[1] == 1
    assert np.array_equal(kernel, shake_kernel(19, seed))
    assert not np.array_equal(kernel, shake_kernel(19, seed + 1))


def test_motion_turns_anticlockwise():
    assert np.count_nonzero(motion_kernel(9, 0)[4]) == np.count_nonzero(motion_kernel(9, 0)) == 9
    assert motion_kernel(9, 90) == pytest.approx(motion_kernel(9, 0).T)
    rising = motion_kernel(9, 45)
    assert rising[1, -2] > 0 == rising[1, 1]


def test_defocus_is_an_even_disc():
    assert defocus_kernel(11)[3:8, 3:8] == pytest.approx(1 / (np.pi * 5.5**2), rel=1e-3)


def test_gaussian_is_scipys():
    point = np.pad([[1.0]], 8)
    assert gaussian_kernel(2) == pytest.approx(ndimage.gaussian_filter(point, 2, mode="constant"))


@pytest.mark.parametrize("shape", [(20, 31), (20, 31, 3)])
def test_degrade_convolves_the_light_and_then_clips(shape):
    sharp = np.random.default_rng(0).random(shape)
    before = sharp.copy()
    kernel = LOPSIDED if len(shape) == 2 else LOPSIDED[..., None]
    light = ndimage.convolve(3 * sharp**2.2, kernel, mode="nearest")
    blurry = degrade(sharp, LOPSIDED, gamma=2.2, exposure=3)
    assert blurry == pytest.approx(light.clip(0, 1) ** (1 / 2.2))
    assert 0 < np.mean(blurry == 1) < 1
    assert np.array_equal(sharp, before)


def test_noise_has_its_level_and_follows_its_seed():
    first, again, other = (
        degrade(np.full((90, 90), 0.5), LOPSIDED, gamma=2.2, noise=0.02, seed=s) for s in (1, 1, 2)
    )
    assert first.std() == pytest.approx(0.02, rel=0.03)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("size", [0, -3, np.nan, 1e6])
@pytest.mark.parametrize("make", [shake_kernel, motion_kernel, defocus_kernel, gaussian_kernel])
def test_impossible_sizes_are_refused(make, size):
    with pytest.raises(InputError, match="must be from"):
        make(size)
