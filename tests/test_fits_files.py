"""A FITS file comes back whole. astropy makes and checks it."""

import gzip

import numpy as np
import pytest
from astropy.io import fits
from file_support import look, noise, rewrite
from scipy import ndimage

from unblur import InputError, files
from unblur.files import mosaic
from unblur.files.formats import default_format, is_picture_name, split_name


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "u4", "i8", "f4", "f8"])
def test_fits_keeps_values_header_and_other_extensions(tmp_path, dtype):
    source, data = tmp_path / "in.fits", noise(1, "i4" if dtype == "i8" else dtype)[..., 0]
    data = data.astype(dtype)
    header = fits.Header({"OBJECT": "M13", "CRPIX1": 4.5})
    hdus = [fits.ImageHDU(data, header, name) for name in ("SCI", "ERR")]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(source, checksum=True)
    picture = files.read(source)
    np.testing.assert_array_equal(picture.pages[0][::-1, :, 0], data, strict=True)
    files.write(tmp_path / "out.fits", [picture.pages[0] // 2], picture)
    with fits.open(tmp_path / "out.fits", checksum=True) as file:
        assert file["SCI"].data.dtype.name == data.dtype.name
        assert np.array_equal(file["SCI"].data, data // 2)
        assert np.array_equal(file["ERR"].data, data)
        assert (file["SCI"].header["OBJECT"], file["SCI"].header["CRPIX1"]) == ("M13", 4.5)


@pytest.mark.parametrize(("gain", "same_scale"), [(1, True), (3, False)])
def test_scaled_fits_is_physical_keeps_blanks_and_is_never_clipped(tmp_path, gain, same_scale):
    hdu = fits.PrimaryHDU(noise(1, "i2")[..., 0])
    hdu.data[2, 3] = -32768
    hdu.header.update(BSCALE=0.25, BZERO=1000.0, BLANK=-32768)
    hdu.writeto(tmp_path / "in.fits")
    picture, physical = files.read(tmp_path / "in.fits"), fits.getdata(tmp_path / "in.fits")
    assert np.isnan(physical[2, 3])
    files.write(tmp_path / "out.fits", [gain * picture.pages[0]], picture)
    np.testing.assert_allclose(fits.getdata(tmp_path / "out.fits"), gain * physical, atol=0.4)
    header = fits.getheader(tmp_path / "out.fits")
    assert (header["BITPIX"], header["BSCALE"] == 0.25) == (16, same_scale)


@pytest.mark.parametrize(("planes", "pages"), [(3, 1), (5, 5)])
def test_a_fits_cube_is_colour_or_pages(tmp_path, planes, pages):
    cube = noise(planes, "f4").T
    cube[0, 1, 2] = np.nan
    fits.writeto(tmp_path / "in.fits", cube)
    assert len(files.read(tmp_path / "in.fits").pages) == pages
    np.testing.assert_array_equal(fits.getdata(rewrite(tmp_path / "in.fits", "out.fits")[0]), cube)


def test_compressed_fits_is_read(tmp_path):
    data = noise(1, "u2")[..., 0]
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(data)]).writeto(tmp_path / "in.fits.fz")
    assert np.array_equal(fits.getdata(rewrite(tmp_path / "in.fits.fz", "out.fits")[0]), data)


def test_gzipped_fits_is_read_and_written(tmp_path):
    source, data = tmp_path / "m.13.FITS.gz", noise(1, "u2")[..., 0]
    fits.writeto(source, data)
    assert is_picture_name(source)
    assert not is_picture_name(tmp_path / "notes.tar.gz")
    assert split_name(source) == ("m.13", ".FITS.gz")
    assert default_format(source) == ("fits", ".FITS.gz")
    assert not files.read(source).copyable
    plain = rewrite(source, "out.fits")[0]
    assert np.array_equal(fits.getdata(plain), data)
    assert gzip.decompress(rewrite(source, "out.fits.gz")[0].read_bytes()) == plain.read_bytes()
    source.write_bytes(source.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        files.read(source)


def test_three_planes_in_time_are_no_colour_picture(tmp_path):
    fits.writeto(tmp_path / "in.fits", noise(3, "f4").T, fits.Header({"CTYPE3": "TIME"}))
    picture = files.read(tmp_path / "in.fits")
    assert ([page.shape for page in picture.pages], picture.axes) == ([(26, 18, 1)] * 3, ("time",))


def test_every_image_is_a_page_but_for_maps(tmp_path):
    names = ["CCD1", "CCD1.ERR", "CONTINUUM", "WEIGHT", "CHIP3"]
    arrays = [noise(1, "f4", (10 + n, 12))[..., 0] for n in range(len(names))]
    hdus = [fits.ImageHDU(data, name=name) for data, name in zip(arrays, names, strict=True)]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "in.fits")
    picture = files.read(tmp_path / "in.fits")
    lost = files.write(tmp_path / "out.fits", [2 * page for page in picture.pages], picture)
    assert lost == ["its maps (CCD1.ERR, WEIGHT) are copied, not deblurred"]
    for name, data, gain in zip(names, arrays, [2, 1, 2, 1, 2], strict=True):
        assert np.array_equal(fits.getdata(tmp_path / "out.fits", name), gain * data)


@pytest.mark.parametrize("blank", [32_767, -32_768, 0])
@pytest.mark.parametrize("holes", [0, 1])
def test_no_valid_pixel_becomes_blank(tmp_path, blank, holes):
    hdu = fits.PrimaryHDU(np.full((9, 9), 500, np.int16))
    hdu.data[0, :holes], hdu.header["BLANK"] = blank, blank
    hdu.writeto(tmp_path / "in.fits")
    picture = files.read(tmp_path / "in.fits")
    assert picture.recording.no_data == (None if holes else blank)
    page = picture.pages[0].copy()
    page[4, 4] = blank
    files.write(tmp_path / "out.fits", [page], picture)
    with fits.open(tmp_path / "out.fits", do_not_scale_image_data=True) as file:
        stored, header = file[0].data, file[0].header
        assert header["BLANK"] == blank
        assert np.array_equal(stored == blank, hdu.data == blank)
        assert (
            abs(float(stored[4, 4]) * header.get("BSCALE", 1) + header.get("BZERO", 0) - blank) < 2
        )


@pytest.mark.parametrize("shape", [(12, 16), (11, 15)])
@pytest.mark.parametrize("pattern", ["RGGB", "GBRG"])
def test_a_bayer_mosaic_is_its_four_sites(tmp_path, shape, pattern):
    levels = np.reshape([{"R": 900, "G": 500, "B": 100}[site] for site in pattern], (2, 2))
    data = np.tile(levels, (6, 8))[: shape[0], : shape[1]] + noise(1, shape=shape)[..., 0] // 8
    fits.writeto(tmp_path / "in.fits", data.astype("u2"), fits.Header({"BAYERPAT": pattern}))
    (page,) = files.read(tmp_path / "in.fits").pages
    assert (page // 100 == np.broadcast_to([9, 5, 1, 5], (6, 8, 4))).all()
    assert np.array_equal(fits.getdata(rewrite(tmp_path / "in.fits", "out.fits")[0]), data)
    output, lost = rewrite(tmp_path / "in.fits", "out.png")
    assert np.array_equal(look(output)[0], data[::-1])
    assert "Bayer" in lost[0]


def test_a_mosaic_of_another_kind_is_refused(tmp_path):
    fits.writeto(tmp_path / "in.fits", np.ones((12, 12)), fits.Header({"BAYERPAT": "GGRGGB" * 6}))
    with pytest.raises(InputError, match="debayer it first"):
        files.read(tmp_path / "in.fits")


def test_a_sensors_psf_blurs_each_site_as_it_blurs_the_sensor():
    rng = np.random.default_rng(0)
    scene, kernel = ndimage.gaussian_filter(rng.normal(size=(80, 80)), 3), rng.random((7, 9)) ** 4
    kernel /= kernel.sum()
    on_sites, blurry = mosaic.kernel_on_sites(kernel), ndimage.convolve(scene, kernel)
    for row, column in np.ndindex(2, 2):
        error = ndimage.convolve(scene[row::2, column::2], on_sites) - blurry[row::2, column::2]
        assert np.abs(error[6:-6, 6:-6]).max() < 0.02 * np.abs(blurry - scene).max()
    back = ndimage.convolve(scene, mosaic.kernel_on_sensor(on_sites))
    assert np.abs(back - blurry)[12:-12, 12:-12].max() < 0.04 * np.abs(blurry - scene).max()
