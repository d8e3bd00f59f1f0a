"""Z-stacks and star fields through the command: axes, PSF files, the record and the report."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from cli_support import command_fixture  # noqa: F401
from counts_support import SKY, beads, cone, counted, seeing, shares, stars
from PIL import Image
from scipy import ndimage

import unblur
from unblur import files
from unblur.blur.optics import Widefield
from unblur.report.volumes import residual

PSFS = np.stack([cone(), cone(width=1.6)])
BEADS = beads(PSFS[0])


def save_stack(name, values, axes, **more):
    tifffile.imwrite(name, values, imagej=True, metadata={"axes": axes}, **more)


def assert_gathered(image):
    np.testing.assert_allclose(shares(image, BEADS, 1), 1, atol=0.12)


@pytest.mark.parametrize("saved", ["saved.npz", "saved.tif"])
def test_each_channel_and_time_point_gets_its_psf_and_the_saved_ones_repeat_it(command, saved):
    channels = np.stack([beads(psf).counts for psf in PSFS], 1)[:, :, :24, :24].astype(np.uint16)
    save_stack("y.tif", np.stack([channels, channels // 2]), "TZCYX")
    save_stack("psf.tif", PSFS.swapaxes(0, 1).astype(np.float32), "ZCYX")
    record = command(f"y.tif --kernel psf.tif --steps 12 --save-kernel {saved} --json").records[0]
    result = tifffile.imread(record["output"])
    assert result.shape == (2, *channels.shape)
    for at, psf in enumerate(PSFS):
        alone = unblur.deblur(channels[:, at], kernel=psf, steps=12).image
        np.testing.assert_allclose(result[0, :, at], alone, 1e-3, 1)
    command(f"y.tif --kernel {saved} --steps 12 -o again.tif")
    np.testing.assert_allclose(
        tifffile.imread("again.tif"), result, 1e-3 * saved.endswith("tif"), 0.5
    )


def test_an_ome_stack_is_widened_recorded_and_reported(command):
    sizes = {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1, "PhysicalSizeZ": 0.3, "axes": "ZYX"}
    psf = Widefield(1.2, 1.333, 520, 100, 300).kernel((16, 40, 56)).numpy()
    tifffile.imwrite("y.ome.tif", beads(psf).counts.astype(np.uint16), metadata=sizes)
    optics = "widefield:na=1.2,index=1.333,nm=520"
    record = command(f"y.ome.tif --kernel {optics} --report r.html --json").records[0]
    assert "float32" in record["message"]
    with tifffile.TiffFile(record["output"]) as file:
        assert_gathered(file.asarray())
        for fact in (unblur.__version__, "method ensemble", optics, "PSF 57x57x17"):
            assert fact in file.ome_metadata
    for view in ("from above", "from the front", "from the side", "Residual, cut from the front"):
        assert view in Path("r.html").read_text()


def test_the_residual_is_noise_with_the_right_psf_only():
    def spread(psf):
        result = unblur.deblur(BEADS.counts[..., None], kernel=psf, channel_axis=-1)
        return np.std(
            residual(BEADS.counts[..., None], result.image, result)[..., 0] / BEADS.counts**0.5
        )

    assert spread(PSFS[0]) < 1.15
    assert spread(PSFS[1]) > 2


def test_bare_pages_are_depth_if_the_psf_passes_through_focus(command):
    psf = np.pad(PSFS[0] / PSFS[0].sum((1, 2), keepdims=True), [(3, 2), (0, 0), (0, 0)])
    tifffile.imwrite("y.tif", BEADS.counts, photometric="minisblack", metadata=None)
    np.save("psf.npy", psf)
    assert_gathered(tifffile.imread(command("y.tif --kernel psf.npy --json").records[0]["output"]))


def test_a_saved_kernel_for_each_plane_is_still_that(command):
    save_stack("y.tif", BEADS.counts[:5], "ZYX")
    kernels = [seeing(width, 9) for width in (2, 1.3, 0.9, 1.3, 2)]
    kernels[2] = np.ones((1, 1))
    files.write_kernels("pages.npy", kernels)
    assert [each.ndim for each in files.read_psfs("pages.npy", files.read("y.tif"))] == [2] * 5


@pytest.mark.parametrize("declared", [True, False])
def test_a_stack_with_no_psf_is_left_whole(command, declared):
    cell = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(12, 56, 56)), 3) > 0
    stack = counted(SKY + 3000.0 * cell, PSFS[0])
    tifffile.imwrite(
        "y.tif", stack, imagej=declared, metadata={"axes": "ZYX"} if declared else None
    )
    record = command("y.tif --json").records[0]
    assert record["status"] == "uncertain"
    assert "widefield:" in record["message"]
    assert np.array_equal(tifffile.imread(record["output"]), stack)


def test_each_wavelength_goes_to_its_channel(command):
    save_stack("y.tif", np.stack([BEADS.counts[:6, :16, :16]] * 2, 1), "ZCYX")
    optics = "widefield:na=1.2,index=1.333,nm=450/650,xy=100,z=300"
    command(f"y.tif --kernel {optics} --steps 1 --save-kernel k.npz")
    for blur, wavelength in zip(files.read_blurs("k.npz"), (450, 650), strict=True):
        own = Widefield(1.2, 1.333, wavelength, 100, 300).kernel((6, 16, 16))
        np.testing.assert_array_equal(blur.kernel, own)


def test_a_fits_star_field_says_how_it_was_made(command):
    field = stars(seeing())
    fits.writeto("y.fits", field.counts)
    output = command("y.fits --noise 20,1 --background 390 --json").records[0]["output"]
    np.testing.assert_allclose(shares(fits.getdata(output), field, 2), 1, atol=0.08)
    history = "".join(fits.getheader(output)["HISTORY"]).replace(" ", "")
    for fact in (unblur.__version__, "methodensemble", "background390", "9stars", "SHA-256"):
        assert fact in history


def test_a_format_that_cannot_widen_says_so(command):
    Image.fromarray(stars(seeing()).counts.astype(np.uint16)).save("y.png")
    record = command("y.png --json").records[0]
    assert "peaks are cut" in record["message"]
    assert np.median(Image.open(record["output"])) == pytest.approx(SKY, abs=2)
