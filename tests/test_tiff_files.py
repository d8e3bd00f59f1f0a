"""A TIFF comes back whole, however it was stored."""

import struct
import time
import timeit
from functools import partial

import numpy as np
import pytest
import tifffile
from file_support import EXIF, ORIENTATION, camera_exif, look, noise, ramp, rewrite
from PIL import Image

from unblur import InputError, files
from unblur.files import tiff_writer
from unblur.files.picture import upright


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
)
@pytest.mark.parametrize(
    "layout",
    [{}, {"byteorder": ">"}, {"planarconfig": "separate"}, {"tile": (16, 16)}, {"bigtiff": True}],
)
def test_tiff_keeps_its_values_in_any_layout(tmp_path, dtype, layout):
    source, pixels = tmp_path / "in.tif", noise(3, dtype)
    stored = np.moveaxis(pixels, -1, 0) if "planarconfig" in layout else pixels
    tifffile.imwrite(source, stored, photometric="rgb", metadata=None, **layout)
    output, lost = rewrite(source, "out.tif")
    np.testing.assert_array_equal(tifffile.imread(output), pixels, strict=True)
    assert lost == []


@pytest.mark.parametrize("pixels", [ramp(), ramp()[..., 0]], ids=["colour", "grey"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_compressed_tiff_is_turned_once(tmp_path, pixels, orientation):
    tag = (ORIENTATION, "H", 1, orientation)
    for name, compression in (("plain.tif", None), ("jpeg.tif", "jpeg")):
        tifffile.imwrite(tmp_path / name, pixels, compression=compression, extratags=[tag])
    plain, jpeg = (files.read(tmp_path / name).pages[0] for name in ("plain.tif", "jpeg.tif"))
    assert np.abs(plain.astype(int) - jpeg).mean() < 3


def test_a_planar_tiff_is_not_described_by_its_old_shape(tmp_path):
    source, pixels = tmp_path / "in.tif", noise(3, "u2")
    tifffile.imwrite(source, np.moveaxis(pixels, -1, 0), photometric="rgb", planarconfig="separate")
    assert np.array_equal(tifffile.imread(rewrite(source, "out.tif")[0]), pixels)


@pytest.mark.parametrize(
    ("channels", "how", "alpha"),
    [
        (4, {"photometric": "rgb", "extrasamples": ["assocalpha"]}, True),
        (4, {"photometric": "rgb", "extrasamples": ["unspecified"]}, False),
        (2, {"photometric": "minisblack", "extrasamples": ["unassalpha"]}, True),
        (2, {"photometric": "minisblack", "planarconfig": "contig"}, False),
        (6, {"photometric": "minisblack", "planarconfig": "contig"}, False),
        (1, {"photometric": "miniswhite"}, False),
        (1, {"bitspersample": 12}, False),
    ],
)
def test_tiff_keeps_the_meaning_of_its_samples(tmp_path, channels, how, alpha):
    source, pixels = tmp_path / "in.tif", np.sort(noise(channels, "u2") >> 4).squeeze()
    tifffile.imwrite(source, pixels, **how)
    assert files.read(source).alpha == alpha
    with tifffile.TiffFile(source) as old, tifffile.TiffFile(rewrite(source, "out.tif")[0]) as new:
        assert np.array_equal(new.asarray(), pixels)
        for name in ("photometric", "extrasamples", "bitspersample"):
            assert getattr(new.pages[0], name) == getattr(old.pages[0], name)


@pytest.mark.parametrize("dtype", [bool, "u1", "u2"])
def test_where_zero_is_white_the_page_is_as_it_is_seen(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "in.tif", np.zeros((9, 9), dtype), photometric="miniswhite")
    page = files.read(tmp_path / "in.tif").pages[0]
    assert page.min() == np.iinfo(page.dtype).max


def test_a_sideways_fax_swaps_its_resolutions(tmp_path):
    source = tmp_path / "in.tif"
    Image.new("1", (20, 10)).save(source, compression="group4", dpi=(204, 98), tiffinfo={274: 6})
    pixels, info, _ = look(rewrite(source, "out.tif")[0])
    assert (pixels.shape, info["dpi"]) == ((20, 10), (98, 204))


def test_pages_may_differ_in_size_and_a_thumbnail_is_no_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(noise())
        file.write(noise(shape=(4, 4)), subfiletype=1)
        file.write(noise(1, shape=(30, 12))[..., 0])
    output, lost = rewrite(tmp_path / "in.tif", "out.tif")
    with tifffile.TiffFile(output) as file:
        assert [page.shape for page in file.pages] == [(18, 26, 3), (30, 12)]
    assert lost == ["its reduced-size copies are dropped"]


def test_a_tiff_holds_no_date_of_writing(tmp_path):
    files.write(tmp_path / "out.tif", [ramp()])
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert not {"DateTime", "XMP"} & {tag.name for tag in file.pages[0].tags}


@pytest.mark.parametrize("compression", ["zstd", "lzma", "lerc", "jpeg2000", "lzw", "packbits"])
@pytest.mark.parametrize("tile", [None, (16, 16)])
def test_tiff_is_read_in_any_compression(tmp_path, compression, tile):
    source, pixels = tmp_path / "in.tif", noise(3, "u2")
    tifffile.imwrite(source, pixels, compression=compression, tile=tile)
    output, lost = rewrite(source, "out.tif")
    assert np.array_equal(tifffile.imread(output), pixels)
    assert lost == []


def test_luma_and_chroma_become_rgb(tmp_path):
    Image.fromarray(ramp()).convert("YCbCr").save(tmp_path / "in.tif", tiffinfo={ORIENTATION: 7})
    page = files.read(tmp_path / "in.tif").pages[0]
    assert np.abs(page.astype(int) - upright(ramp(), 7)).max() <= 3


@pytest.mark.parametrize("imagej", [False, True])
def test_a_photo_with_a_palette_becomes_rgb(tmp_path, imagej):
    image = Image.fromarray(noise()).quantize(16)
    table = np.zeros((3, 256), np.uint16)
    table[:, :16] = np.reshape(image.getpalette()[:48], (16, 3)).T * 257
    tifffile.imwrite(tmp_path / "in.tif", np.array(image), colormap=table, imagej=imagej)
    assert np.array_equal(look(rewrite(tmp_path / "in.tif", "out.tif")[0])[0], image.convert("RGB"))
    assert not files.read(tmp_path / "in.tif").recording.counts


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_lab_stays_lab_even_beyond_srgb(tmp_path, dtype):
    source, stored = tmp_path / "in.tif", noise(3, dtype)
    tifffile.imwrite(source, stored, photometric="cielab", extratags=[(ORIENTATION, "H", 1, 6)])
    output, lost = rewrite(source, "out.tif")
    with tifffile.TiffFile(output) as file:
        assert (file.pages[0].photometric.name, lost) == ("CIELAB", [])
        np.testing.assert_array_equal(file.asarray(), np.rot90(stored, -1), strict=True)
    assert "Lab is converted to sRGB" in rewrite(source, "out.png")[1]


def test_lab_is_seen_and_changed_in_its_true_colours(tmp_path):
    # sRGB's red and middle grey, in Lab with a white of D50 (CSS Color 4 gives the same).
    red, grey = (54.29, 80.81, 69.89), (53.585, 0, 0)
    stored = np.rint(np.array([[red, grey]]) * (655.35, 256, 256)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "in.tif", stored, photometric="cielab")
    picture = files.read(tmp_path / "in.tif")
    np.testing.assert_allclose(picture.pages[0] / 257, [[(255, 0, 0), (128, 128, 128)]], atol=0.6)
    files.write(tmp_path / "out.tif", [picture.pages[0][:, ::-1]], picture)
    swapped = tifffile.imread(tmp_path / "out.tif")
    np.testing.assert_allclose(swapped.view("i2"), stored[:, ::-1].view("i2"), atol=20)


def test_a_large_tiff_is_a_bigtiff_with_its_exif(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff_writer, "_CLASSIC_BYTES", 1000)
    Image.fromarray(ramp()).save(tmp_path / "in.png", exif=camera_exif())
    with tifffile.TiffFile(rewrite(tmp_path / "in.png", "out.tif")[0]) as file:
        assert file.is_bigtiff
        assert file.pages[0].tags[EXIF].value["LensModel"] == "50 mm"
        assert np.array_equal(file.asarray(), ramp())


def test_a_tiff_of_complex_numbers_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", np.ones((9, 9), np.complex64))
    with pytest.raises(InputError, match="complex numbers"):
        files.read(tmp_path / "in.tif")


@pytest.mark.parametrize(("channels", "tag"), [(1, 262), (3, 262), (4, 338)])
def test_a_missing_photometric_or_alpha_tag_has_its_usual_meaning(tmp_path, channels, tag):
    source, entry = tmp_path / "in.tif", struct.Struct("<HHI").pack
    tifffile.imwrite(source, noise(channels).squeeze(), metadata=None)
    source.write_bytes(source.read_bytes().replace(entry(tag, 3, 1), entry(263, 3, 1)))
    picture = files.read(source)
    assert np.array_equal(picture.pages[0], noise(channels))
    assert picture.alpha == (channels == 4)


@pytest.mark.parametrize(
    "description",
    [
        "ImageJ=1\nimages=x\nslices=y",
        '{"shape": 5}',
        '<OME><Image><Pixels SizeC="a"><TiffData/></Pixels></Image></OME>',
        '<OME><Image><UUID FileName="in.tif">',
    ],
)
def test_a_damaged_description_does_not_cost_the_pixels(tmp_path, description):
    tifffile.imwrite(tmp_path / "in.tif", ramp(), description=description, metadata=None)
    output, lost = rewrite(tmp_path / "in.tif", "out.tif")
    assert np.array_equal(tifffile.imread(output), ramp())
    assert lost == ["its damaged description is dropped"]


def test_writing_time_grows_in_step_with_the_pages(tmp_path):
    def seconds(count, repeats):
        write = partial(files.write, tmp_path / "out.tif", [noise(1, "u2", (8, 8))] * count)
        return min(timeit.repeat(write, timer=time.process_time, number=1, repeat=repeats))

    assert seconds(3000, repeats=2) < 15 * seconds(300, repeats=3)
