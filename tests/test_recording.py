"""What each format declares about how its values were recorded."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from file_support import PROFILE, camera_exif, look, noise, ramp, rewrite
from PIL import Image, PngImagePlugin

from unblur import files


def curve_of(path):
    """A named curve, or the light of the middle value."""
    curve = files.read(path).recording.curve
    return np.interp(0.5, np.linspace(0, 1, len(curve)), curve) if type(curve) is tuple else curve


@pytest.mark.parametrize("suffix", [".png", ".heic", ".avif"])
@pytest.mark.parametrize(
    ("code", "curve"),
    [(16, "pq"), (18, "hlg"), (8, "linear"), (13, "srgb"), (1, pytest.approx(0.2596, abs=1e-3))],
)
def test_a_colour_code_gives_the_curve(tmp_path, suffix, code, curve):
    like = files.Picture((), metadata=files.Metadata(cicp=(1, code)))
    files.write(tmp_path / f"in{suffix}", [ramp()], like)
    assert curve_of(tmp_path / f"in{suffix}") == curve


@pytest.mark.parametrize(
    ("chunks", "curve"),
    [
        ({}, None),
        ({b"gAMA": (100_000).to_bytes(4)}, "linear"),
        ({b"gAMA": (50_000).to_bytes(4)}, pytest.approx(0.25, abs=1e-4)),
        ({b"gAMA": (45_455).to_bytes(4), b"sRGB": b"\0"}, "srgb"),
        ({b"sRGB": b"\0", b"cICP": bytes([9, 16, 0, 1])}, "pq"),
    ],
)
def test_png_chunks_give_the_curve(tmp_path, chunks, curve):
    extra = PngImagePlugin.PngInfo()
    for chunk in chunks.items():
        extra.add(*chunk)
    Image.fromarray(ramp()).save(tmp_path / "in.png", pnginfo=extra)
    assert curve_of(tmp_path / "in.png") == curve


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize(
    ("profile", "curve"),
    [
        (PROFILE, "srgb"),
        (imagecodecs.cms_profile("gray", gamma=1.0), "linear"),
        (imagecodecs.cms_profile("gray", gamma=1.8), pytest.approx(0.5**1.8, abs=1e-3)),
        (PROFILE[:128] + bytes(len(PROFILE) - 128), None),
    ],
    ids=["srgb", "straight", "power", "damaged"],
)
def test_a_profile_gives_the_curve(tmp_path, capfd, suffix, profile, curve):
    pixels = ramp()[..., 0] if profile[16:20] == b"GRAY" else ramp()
    Image.fromarray(pixels).save(tmp_path / f"in{suffix}", icc_profile=profile)
    assert curve_of(tmp_path / f"in{suffix}") == curve
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("exif", [b"", camera_exif()], ids=["none", "camera"])
def test_exif_names_the_camera(tmp_path, exif):
    Image.fromarray(ramp()).save(tmp_path / "in.jpg", exif=exif)
    assert files.read(tmp_path / "in.jpg").recording.camera == bool(exif)


@pytest.mark.parametrize("kind", ["imagej", "ome", "shaped"])
@pytest.mark.parametrize(("channels", "dtype"), [(1, "u1"), (1, "u2"), (1, "f4"), (3, "u1")])
def test_a_microscopes_values_are_counts_and_a_photos_are_not(tmp_path, kind, channels, dtype):
    tifffile.imwrite(tmp_path / "in.tif", noise(channels, dtype).squeeze(), **{kind: True})
    recording = files.read(tmp_path / "in.tif").recording
    counted = kind != "shaped" and channels == 1
    assert (recording.counts, recording.curve) == ((True, "linear") if counted else (False, None))


def test_the_voxel_size_is_read_in_nanometres(tmp_path):
    stack = noise(5, "u2").T
    ome = {"PhysicalSizeZ": 300, "PhysicalSizeZUnit": "nm", "PhysicalSizeY": 0.2}
    metadata = ome | {"axes": "ZYX", "PhysicalSizeX": 0.1}
    tifffile.imwrite(tmp_path / "ome", stack, ome=True, metadata=metadata)
    metadata = {"axes": "ZYX", "spacing": 0.3, "unit": "\\u00B5m"}
    tifffile.imwrite(tmp_path / "imagej", stack, imagej=True, resolution=(10, 5), metadata=metadata)
    cards = {f"CDELT{n}": n / 10 for n in (1, 2, 3)} | {f"CUNIT{n}": "um" for n in (1, 2, 3)}
    fits.writeto(tmp_path / "fits", stack, fits.Header(cards | {"CTYPE3": "Z"}))
    for name in ("ome", "imagej", "fits"):
        recording = files.read(tmp_path / name).recording
        assert recording.voxel == pytest.approx((300, 200, 100))
        assert (recording.counts, recording.curve) == (True, "linear")


@pytest.mark.parametrize(
    ("dtype", "text"), [("i2", "-9999"), ("u1", "0"), ("u1", "255"), ("f4", "-3.40282e+38")]
)
def test_no_data_comes_back_where_it_was_and_nowhere_else(tmp_path, dtype, text):
    marker, data = np.array(float(text)).astype(dtype), np.full((9, 9), 100, dtype)
    data[:, :2], data[0, 8] = marker, 200
    tifffile.imwrite(tmp_path / "in.tif", data, extratags=[(42113, "s", 0, text)])
    picture = files.read(tmp_path / "in.tif")
    assert picture.recording.no_data == float(marker)
    page = np.full_like(picture.pages[0], 7)
    page[4, 4] = marker
    files.write(tmp_path / "out.tif", [page], picture)
    written = tifffile.imread(tmp_path / "out.tif")
    assert np.array_equal(written == marker, data == marker)
    assert float(written[4, 4]) == pytest.approx(float(marker), abs=1, rel=1e-6)
    assert files.read(tmp_path / "out.tif").recording.no_data == float(marker)

    as_fits = fits.getdata(rewrite(tmp_path / "in.tif", "out.fits")[0])
    assert np.array_equal(np.isnan(as_fits[::-1]), data == marker)
    output, lost = rewrite(tmp_path / "in.tif", "out.bmp")
    assert "no data" in lost[0]
    assert look(output)[0][0, 8] - look(output)[0][0, 7] >= 100
