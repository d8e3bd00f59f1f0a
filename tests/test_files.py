"""What holds for files of every format: losses are reported, and bad files are refused."""

import os
import re
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from astropy.io import fits
from file_support import PROFILE, look, noise, ramp, rewrite
from PIL import Image

from unblur import InputError, files


@pytest.mark.parametrize(
    ("pixels", "suffix", "loss"),
    [
        (noise(3, "u2"), ".jpg", "cuts the depth from uint16 to 8 bits"),
        (noise(3, "u2"), ".heic", "cuts the depth to 12 bits"),
        (noise(4), ".jpg", "no transparency"),
        (noise(3), ".jpg", "lossy"),
        (noise(1, "f4"), ".png", "cannot keep the scale"),
        (noise(1, "i2"), ".png", "cannot keep the scale"),
        (np.full((9, 9, 1), np.nan), ".png", "no NaN"),
    ],
)
def test_a_loss_is_reported(tmp_path, pixels, suffix, loss):
    assert loss in " ".join(files.write(tmp_path / f"out{suffix}", [pixels]))


def test_less_depth_looks_the_same(tmp_path):
    for pixels in (ramp().astype(np.uint16) * 257, ramp() / 255):
        files.write(tmp_path / "out.bmp", [pixels])
        assert np.array_equal(look(tmp_path / "out.bmp")[0], ramp())


@pytest.mark.parametrize("name", ["UPPER.PNG", "wrong.jpg", "wrong.NEF", "none", "é 写真 ?a=1.png"])
def test_a_name_does_not_matter(tmp_path, name):
    Image.fromarray(ramp()).save(tmp_path / name, "PNG")
    picture = files.read(tmp_path / name)
    assert picture.format == "png"
    assert np.array_equal(picture.pages[0], ramp())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_need_not_be_unicode(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.tif")
    files.write(path, [ramp()])
    assert np.array_equal(files.read(path).pages[0], ramp())


SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".bmp", ".ppm", ".heic", ".avif", ".fits"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_or_oversized_file_is_refused_without_noise(tmp_path, capfd, suffix):
    path = tmp_path / f"in{suffix}"
    files.write(path, [noise(shape=(64, 64))])
    with pytest.raises(InputError, match="over the limit"):
        files.read(path, max_pixels=4000)
    whole = path.read_bytes()
    for length in (24, len(whole) // 2, len(whole) * 3 // 4):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=rf"in\{suffix}: it is truncated"):
            files.read(path)
    assert capfd.readouterr() == ("", "")


def test_a_cut_is_noticed_where_decoders_would_carry_on(tmp_path):
    tiled, profiled = tmp_path / "tiled.heic", tmp_path / "profiled.tif"
    pillow_heif.from_bytes("RGB", (128, 128), noise(shape=(128, 128)).tobytes()).save(
        tiled, tile_size=64
    )
    Image.fromarray(ramp()).save(profiled, compression="tiff_lzw", icc_profile=PROFILE)
    for path in (tiled, profiled):
        path.write_bytes(path.read_bytes()[:-100])
        with pytest.raises(InputError, match="truncated"):
            files.read(path)


@pytest.mark.parametrize(("side", "cause"), [(60_000, "claims 3,600 megapixels"), (90, "damaged")])
def test_a_header_that_claims_too_much_is_refused(tmp_path, capfd, side, cause):
    data = bytearray(imagecodecs.png_encode(noise()))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "in.png").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        files.read(tmp_path / "in.png")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_hole_in_the_pixels_is_refused(tmp_path, suffix):
    path = tmp_path / f"in{suffix}"
    files.write(path, [noise()])
    data = path.read_bytes()
    hole = bytes(200) + data[-400:] if suffix == ".png" else data[-2:]  # the end mark stays
    path.write_bytes(data[:-600] + hole)
    with pytest.raises(InputError, match="damaged"):
        files.read(path)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"Dear all,", "not a picture")]
)
def test_what_is_no_picture_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "in.jpg").write_bytes(content)
    with pytest.raises(InputError, match=f"in.jpg: .*{cause}"):
        files.read(tmp_path / "in.jpg")


def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    fits.writeto(tmp_path / "in.fits", np.ones((9, 9)))
    monkeypatch.setitem(sys.modules, "unblur.files.fits", None)
    with pytest.raises(InputError, match=r"pip install 'unblur\[fits\]'"):
        files.read(tmp_path / "in.fits")


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")

    def interrupted():
        with files.atomic(path) as temporary:
            temporary.write_text("ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.txt", "old")]


@pytest.mark.parametrize("suffix", [".tif", ".fits", ".fits.gz"])
def test_many_channels_count_against_the_limit(tmp_path, suffix):
    path = tmp_path / f"in{suffix}"
    files.write(path, [noise(40, shape=(20, 20))])
    with pytest.raises(InputError, match="over the limit"):
        files.read(path, max_pixels=3000)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".fits.gz"])
def test_the_same_pixels_give_the_same_bytes(tmp_path, suffix):
    first, second = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    files.write(first, [ramp()])
    files.write(second, [ramp()])
    assert first.read_bytes() == second.read_bytes()
    assert not re.search(rb"20\d\d[-:]\d\d[-:]\d\d[ T]\d\d:", first.read_bytes())


@pytest.mark.parametrize("white", [15, 255, 1000, 4095, 40_000, 65_535])
def test_a_pgm_keeps_its_values_and_its_white(tmp_path, white):
    values = np.resize(np.arange(white + 1), (256, 256)).astype(">u2" if white > 255 else "u1")
    source = tmp_path / "in.pgm"
    source.write_bytes(b"P5\n# 3 notes\n256 256\n%d\n" % white + values.tobytes())
    picture = files.read(source)
    assert np.array_equal(picture.pages[0][..., 0], values)
    assert picture.recording.white == (None if white in (255, 65_535) else white)
    written = rewrite(source, "out.pgm")[0].read_bytes()
    assert written == b"P5\n256 256\n%d\n" % white + values.tobytes()
    assert np.array_equal(tifffile.imread(rewrite(source, "out.tif")[0]), values)
    assert look(rewrite(source, "out.bmp")[0])[0].max() == 255
