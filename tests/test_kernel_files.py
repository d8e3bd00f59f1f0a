"""Kernels load from and save to arrays and pictures."""

import pickle

import numpy as np
import pytest
from astropy.io import fits
from PIL import Image

from unblur import InputError, files

KERNEL = np.array([[0, 1, 0, 0, 0], [0, 4, 6, 2, 0], [0, 0, 0, 2, 1]], np.float32) / 16


@pytest.mark.parametrize("suffix", [".npy", ".NPY", ".png", ".tif", ".fits", ".bmp"])
def test_a_kernel_comes_back_unflipped(tmp_path, suffix):
    files.write_kernel(tmp_path / f"k{suffix}", KERNEL)
    kernel = files.read_kernel(tmp_path / f"k{suffix}")
    np.testing.assert_allclose(
        kernel / kernel.sum(), KERNEL, atol=2e-3 if suffix == ".bmp" else 1e-5
    )


def test_a_kernel_drawn_on_transparency_counts_only_where_it_shows(tmp_path):
    white = np.full((*KERNEL.shape, 3), 255)
    Image.fromarray(np.dstack([white, KERNEL * 160]).astype(np.uint8)).save(tmp_path / "k.png")
    np.testing.assert_allclose(files.read_kernel(tmp_path / "k.png"), KERNEL * 160)


@pytest.mark.parametrize("array", [KERNEL[None, None], KERNEL[..., None], KERNEL.astype(">f8")])
def test_spare_axes_and_byte_order_do_not_matter(tmp_path, array):
    np.save(tmp_path / "k.npy", array)
    assert np.array_equal(files.read_kernel(tmp_path / "k.npy"), KERNEL)


def test_an_array_for_a_fits_picture_has_astropys_row_order(tmp_path):
    fits.writeto(tmp_path / "psf.fits", KERNEL)
    like = files.read(tmp_path / "psf.fits")
    upright = files.read_kernel(tmp_path / "psf.fits")
    files.write_kernel(tmp_path / "k.npy", upright, like)
    assert np.array_equal(np.load(tmp_path / "k.npy"), KERNEL)
    assert np.array_equal(files.read_kernel(tmp_path / "k.npy", like), upright)


@pytest.mark.parametrize("suffix", [".npy", ".tif", ".fits"])
@pytest.mark.parametrize("count", [2, 3])
def test_the_kernels_of_a_stack_keep_their_origins(tmp_path, suffix, count):
    files.write_kernels(tmp_path / f"k{suffix}", [KERNEL] + [np.ones((1, 1))] * (count - 1))
    first, *others = files.read_kernels(tmp_path / f"k{suffix}")
    assert np.array_equal(first[1:4], KERNEL)
    assert [other[2, 2] for other in others] == [1] * (count - 1)
    with pytest.raises(InputError, match=f"holds {count} kernels"):
        files.read_kernel(tmp_path / f"k{suffix}")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((3, 3)), "all zero"),
        (-KERNEL, "not positive"),
        (KERNEL * np.nan, "NaN"),
        (np.ones(5), "2-D"),
        (KERNEL * 1j, "plain array"),
        (KERNEL.astype(object), "pickled"),
    ],
)
def test_a_bad_kernel_is_refused(tmp_path, array, cause):
    np.save(tmp_path / "k.npy", array)
    with pytest.raises(InputError, match=f"k.npy: .*{cause}"):
        files.read_kernel(tmp_path / "k.npy")


def test_a_bare_pickle_is_never_loaded(tmp_path):
    (tmp_path / "k.npy").write_bytes(pickle.dumps(KERNEL))
    with pytest.raises(InputError, match="pickled"):
        files.read_kernel(tmp_path / "k.npy")
