"""Kernels load from and save to arrays and pictures."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from PIL import Image, ImageCms, PngImagePlugin
from scenes import hook
from scipy import ndimage

from unblur import InputError, files
from unblur.blur.psf import clean_kernel

KERNEL = np.array([[0, 1, 0, 0, 0], [0, 4, 6, 2, 0], [0, 0, 0, 2, 1]], np.float32) / 16
#: `hook()`, saved in each format by `write_kernel` at commit 6c4d0e0. The files named "pages" hold
#: the hook, a point and the transposed hook.
RELEASED = Path(__file__).parent / "released"
#: The most light that each format's rounding or compression may move.
LOSSES = {"npy": 1e-6, "tif": 1e-6, "fits": 1e-6, "png": 1e-4, "pgm": 1e-4, "bmp": 0.01}
LOSSES |= dict.fromkeys(["jpg", "webp", "avif", "heic"], 0.05)
LIGHT = hook() / hook().max()
SRGB = np.where(LIGHT > 0.0031308, 1.055 * LIGHT ** (1 / 2.4) - 0.055, 12.92 * LIGHT)


def misplaced_light(kernel, truth):
    return np.abs(clean_kernel(kernel).numpy() - truth).sum() / 2


def chunk(kind, body):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(kind, body)
    return {"pnginfo": chunks}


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


@pytest.mark.parametrize("suffix", LOSSES)
def test_a_saved_kernel_keeps_its_meaning(tmp_path, suffix):
    files.write_kernel(tmp_path / f"kernel.{suffix}", hook())
    for folder in RELEASED, tmp_path:
        kernel = files.read_kernel(folder / f"kernel.{suffix}")
        assert misplaced_light(kernel, hook()) < LOSSES[suffix]


@pytest.mark.parametrize("suffix", ["npy", "tif", "fits"])
def test_a_released_kernel_for_each_page_keeps_its_meaning(suffix):
    first = np.pad(hook(), ((0, 0), (1, 1)))
    truths = first, np.pad([[1]], 6), first.T
    for kernel, truth in zip(files.read_kernels(RELEASED / f"pages.{suffix}"), truths, strict=True):
        assert misplaced_light(kernel, truth) < 1e-6


PROFILE = {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()}


@pytest.mark.parametrize(
    ("name", "stored", "options"),
    [
        ("srgb.png", SRGB, chunk(b"sRGB", b"\0")),
        ("gamma.png", LIGHT**0.5, chunk(b"gAMA", (50_000).to_bytes(4))),
        ("linear.png", LIGHT, chunk(b"gAMA", (100_000).to_bytes(4))),
        ("profile.png", SRGB, PROFILE),
        ("profile.tif", SRGB, PROFILE),
        ("srgb.avif", SRGB, {"quality": 100}),
        ("untagged.png", LIGHT, {}),
        ("untagged.tif", LIGHT, {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_picture_is_decoded_by_the_curve_that_it_declares(tmp_path, name, stored, options):
    Image.fromarray(np.uint8(255 * stored + 0.5)).convert("RGB").save(tmp_path / name, **options)
    assert misplaced_light(files.read_kernel(tmp_path / name), hook()) < 0.01


def test_the_outer_planes_of_a_volume_may_be_empty(tmp_path):
    volume = np.pad(hook()[None], ((2, 2), (0, 0), (0, 0)))
    np.save(tmp_path / "psf.npy", volume)
    assert misplaced_light(files.read_kernels(tmp_path / "psf.npy"), volume) < 1e-6


def test_kernel_files_for_a_mosaic_are_in_sensor_pixels(tmp_path):
    def deviation(kernel):
        return (
            np.average((np.arange(len(kernel)) - len(kernel) // 2) ** 2, weights=kernel.sum(1))
        ) ** 0.5

    fits.writeto(tmp_path / "sky.fits", np.ones((32, 32)), fits.Header({"BAYERPAT": "RGGB"}))
    like = files.read(tmp_path / "sky.fits")
    psf = ndimage.gaussian_filter(np.pad([[1.0]], 12), 3)
    np.save(tmp_path / "psf.npy", np.fft.ifftshift(psf))
    on_sites = files.read_kernel(tmp_path / "psf.npy", like)
    assert deviation(on_sites) == pytest.approx(1.5, 0.01)
    files.write_kernel(tmp_path / "saved.npy", on_sites, like)
    assert deviation(np.load(tmp_path / "saved.npy")) == pytest.approx(3, 0.01)
