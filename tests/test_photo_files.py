"""Photos come back whole. Pillow, pillow-heif and imagecodecs make and check them."""

import re
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from file_support import (
    EXIF,
    MAKE,
    MAKER_NOTE,
    ORIENTATION,
    PROFILE,
    XMP,
    camera_exif,
    look,
    noise,
    ramp,
    rewrite,
    with_segments,
)
from PIL import Image, PngImagePlugin

from unblur import files
from unblur.files.formats import default_format


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_read_and_written_upright(tmp_path, suffix, orientation):
    source = tmp_path / f"in{suffix}"
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(ramp()).save(source, exif=exif)
    seen = look(source)[0].astype(int)
    assert np.abs(files.read(source).pages[0] - seen).max() <= 3
    assert np.abs(look(rewrite(source, "out.png")[0])[0] - seen).max() <= 3


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic"])
def test_profile_exif_and_xmp_reach_every_format_and_come_back(tmp_path, suffix):
    source = tmp_path / "in.jpg"
    Image.fromarray(ramp()).save(source, exif=camera_exif(6), icc_profile=PROFILE, xmp=XMP)
    there = rewrite(source, f"out{suffix}")[0]
    for path in (there, rewrite(there, "back.jpg")[0]):
        pixels, info, exif = look(path)
        assert np.abs(pixels.astype(int) - look(source)[0]).mean() < 3
        assert info["icc_profile"] == PROFILE
        assert exif == ("Maker", "50 mm", "N")
        assert b'Rating="4"' in info["xmp"]
        assert b"Thumbnails" not in info["xmp"]


def test_a_phone_heic_is_turned_once(tmp_path):
    source = tmp_path / "in.heic"
    pillow_heif.from_bytes("RGB", (48, 32), ramp().tobytes()).save(source, exif=camera_exif(6))
    pixels = look(rewrite(source, "out.png")[0])[0]
    assert np.abs(pixels.astype(int) - np.rot90(ramp(), -1)).mean() < 3


def test_thumbnails_maker_notes_and_second_pictures_are_dropped(tmp_path):
    thumbnail, note = b"\xff\xd8 old blurry pixels \xff\xd9", b"private notes"
    entry = struct.Struct(">HHII").pack
    block = b"".join([
        b"Exif\0\0MM\0*\0\0\0\x08\0\x01", entry(EXIF, 4, 1, 26), struct.pack(">IH", 44, 1),
        entry(MAKER_NOTE, 7, len(note), 74), struct.pack(">IH", 0, 2),
        entry(513, 4, 1, 74 + len(note)), entry(514, 4, 1, len(thumbnail)), bytes(4),
        note, thumbnail,
    ])  # fmt: skip
    source, image = tmp_path / "in.jpg", Image.fromarray(ramp())
    image.save(source, "MPO", save_all=True, append_images=[image], exif=block)
    assert thumbnail in source.read_bytes()
    assert len(files.read(source).pages) == 1
    output, lost = rewrite(source, "out.jpg")
    assert thumbnail not in output.read_bytes()
    assert note not in output.read_bytes()
    assert [loss.split()[:3] for loss in lost] == [
        ["its", "second", "picture"],
        ["maker", "notes", "are"],
    ]


def test_jpeg_keeps_a_large_profile_its_comment_and_fine_detail(tmp_path):
    source, profile = tmp_path / "in.jpg", PROFILE + noise(shape=(200, 300)).tobytes()
    Image.fromarray(noise()).save(source, icc_profile=profile, progressive=True, comment=b"caf\xe9")
    output, lost = rewrite(source, "out.jpg")
    pixels, info, _ = look(output)
    assert (info["icc_profile"], info["comment"], lost) == (profile, b"caf\xe9", [])
    assert np.std(pixels.astype(int) - look(source)[0]) < 2.55  # 40 dB


def test_a_jpeg_with_stray_bytes_is_read_as_viewers_read_it(tmp_path):
    source = tmp_path / "in.jpg"
    Image.fromarray(ramp()).save(source)
    clean = source.read_bytes()
    expected = files.read(source).pages[0]
    for marker in (b"\xff\xdb", b"\xff\xd9"):
        source.write_bytes(clean.replace(marker, bytes(20) + marker, 1))
        assert np.array_equal(files.read(source).pages[0], expected)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_becomes_rgb_with_a_message_and_without_its_profile(tmp_path, suffix):
    source = tmp_path / f"in{suffix}"
    profile = PROFILE[:16] + b"CMYK" + PROFILE[20:]
    Image.fromarray(ramp()).convert("CMYK").save(source, icc_profile=profile)
    output, lost = rewrite(source, f"out{suffix}")
    pixels, info, _ = look(output)
    assert np.abs(pixels.astype(int) - ramp()).mean() < 3
    assert "icc_profile" not in info
    assert "CMYK" in lost[0]


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_keeps_depth_alpha_and_the_colours_under_it(tmp_path, dtype, channels):
    source, pixels = tmp_path / "in.png", noise(channels, dtype)
    pixels[:4, :, -1] = 0
    source.write_bytes(imagecodecs.png_encode(pixels))
    assert files.read(source).alpha == (channels in (2, 4))
    output, lost = rewrite(source, "out.png")
    assert np.array_equal(np.atleast_3d(imagecodecs.png_decode(output.read_bytes())), pixels)
    assert lost == []


def test_png_keeps_its_palette_colours_gamma_text_and_resolution(tmp_path):
    source, extra = tmp_path / "in.png", PngImagePlugin.PngInfo()
    extra.add(b"gAMA", struct.pack(">I", 100_000))
    extra.add_text("Title", "Ferns")
    image = Image.fromarray(ramp()).quantize(16)
    image.save(source, transparency=3, pnginfo=extra, dpi=(300, 150))
    pixels, info, _ = look(rewrite(source, "out.png")[0])
    assert np.array_equal(pixels[..., :3], image.convert("RGB"))
    assert np.array_equal(pixels[..., 3] == 0, np.array(image) == 3)
    assert (info["gamma"], info["Title"]) == (1, "Ferns")
    assert info["dpi"] == pytest.approx((300, 150), abs=0.1)


@pytest.mark.parametrize("suffix", [".webp", ".bmp", ".tif"])
def test_translucent_colours_are_exact(tmp_path, suffix):
    pixels = noise(4) | np.uint8([0, 0, 0, 1])
    files.write(tmp_path / f"out{suffix}", [pixels])
    assert np.array_equal(look(tmp_path / f"out{suffix}")[0], pixels)
    assert np.array_equal(files.read(tmp_path / f"out{suffix}").pages[0], pixels)


def test_the_padding_of_a_bmp_is_not_alpha(tmp_path):
    Image.fromarray(noise(4) * np.uint8([1, 1, 1, 0])).save(tmp_path / "in.bmp")
    assert np.array_equal(files.read(tmp_path / "in.bmp").pages[0], noise(4)[..., :3])


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_deep_avif_and_heic_keep_their_bits_and_hdr_marks(tmp_path, channels):
    pixels = np.dstack([ramp(), ramp()[..., 0]])[..., :channels].astype(np.uint16) * 4 + 1
    source = tmp_path / "in.avif"
    source.write_bytes(imagecodecs.avif_encode(pixels, bitspersample=10, primaries=9, transfer=16))
    output = rewrite(rewrite(source, "out.heic")[0], "out.avif")[0]
    heic = pillow_heif.open_heif(tmp_path / "out.heic", convert_hdr_to_8bit=False).info
    assert (heic["bit_depth"], heic["nclx_profile"]["transfer_characteristics"]) == (10, 16)
    decoded = np.atleast_3d(imagecodecs.avif_decode(output.read_bytes()))
    assert np.abs(decoded.astype(int) - pixels).mean() < 0.01 * 1024
    assert b"nclx\0\x09\0\x10" in output.read_bytes()
    assert "HDR" in rewrite(source, "out.tif")[1][0]


@pytest.mark.parametrize("name", ["in.dng", "in.tif"])
def test_raw_is_developed_and_not_its_preview(tmp_path, name):
    camera = [(MAKE, "s", 0, "Maker"), (272, "s", 0, "Model"), (50706, "B", 4, (1, 4, 0, 0))]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(tmp_path / name) as file:
        file.write(noise(shape=(8, 8)), subfiletype=1, subifds=1, extratags=camera)
        file.write(noise(1, "u2", (48, 64))[..., 0], photometric="cfa", extratags=mosaic)
    assert default_format(tmp_path / name) == ("tiff", ".tif")
    output = rewrite(tmp_path / name, "out.tif")[0]
    developed = tifffile.imread(output)
    assert (developed.shape, developed.dtype) == ((48, 64, 3), np.uint16)
    assert files.read(output).format == "tiff"


@pytest.mark.parametrize("dpi", [(300, 300), (72, 72), (200, 100)])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_resolution_passes_to_and_from_jpeg(tmp_path, suffix, dpi):
    Image.fromarray(ramp()).save(tmp_path / "in.jpg", dpi=dpi)
    there = rewrite(tmp_path / "in.jpg", f"out{suffix}")[0]
    assert look(there)[1]["dpi"] == pytest.approx(dpi, abs=0.02)
    assert look(rewrite(there, "back.jpg")[0])[1]["dpi"] == dpi


FACE_AS_ATTRIBUTES = (
    b'<mwg-rs:AppliedToDimensions stDim:w="48" stDim:h="32"/>'
    b'<mwg-rs:Area stArea:x="0.25" stArea:y="0.375" stArea:w="0.125" stArea:h="0.25"/>'
    b'<rdf:li MPReg:Rectangle="0.1875, 0.25, 0.125, 0.25"/>'
)
FACE_AS_ELEMENTS = re.sub(
    rb"<([\w:-]+) ([^>]*)/>",
    lambda m: b"<%s>%s</%s>" % (m[1], re.sub(rb'(\S+)="(.*?)"', rb"<\1>\2</\1>", m[2]), m[1]),
    FACE_AS_ATTRIBUTES,
)


@pytest.mark.parametrize(
    "xmp", [FACE_AS_ATTRIBUTES, FACE_AS_ELEMENTS], ids=["attribute", "element"]
)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_marked_face_stays_on_the_face(tmp_path, orientation, xmp):
    pixels, exif, subject_area = np.zeros((32, 48), np.uint8), Image.Exif(), 37396
    pixels[8:16, 9:15] = 255
    exif[ORIENTATION] = orientation
    exif.get_ifd(EXIF)[subject_area] = (9, 8, 6, 8)
    pixels[8, 9] = 130
    Image.fromarray(pixels).save(tmp_path / "in.jpg", exif=exif, xmp=xmp, quality=100)
    output = rewrite(tmp_path / "in.jpg", "out.png")[0]
    seen, info, _ = look(output)

    def stated(name):
        return [
            float(n) for n in re.search(name + rb'(?:>|=")([^<"]+)', info["xmp"])[1].split(b",")
        ]

    rows, columns = np.nonzero(seen > 60)
    size = np.array(seen.shape[::-1])
    corner, extent = np.array([columns.min(), rows.min()]), np.ptp([columns, rows], axis=1) + 1
    area = [stated(b"stArea:" + key)[0] for key in (b"x", b"y", b"w", b"h")]
    assert area == pytest.approx([*(corner + extent / 2) / size, *extent / size], abs=1e-5)
    assert stated(b"MPReg:Rectangle") == pytest.approx([*corner / size, *extent / size], abs=1e-5)
    assert stated(b"stDim:w") + stated(b"stDim:h") == list(size)
    with Image.open(output) as image:
        x, y, *sides = image.getexif().get_ifd(EXIF)[subject_area]
    assert 120 < seen[y, x] < 140
    assert sides == list(extent)


@pytest.mark.parametrize(
    ("segment", "loss"),
    [
        ((0xEB, b"JP\0\1\0\0\0\1\0\0\0\x14jumb\0\0\0\x0cjumdc2pa"), "content credentials"),
        ((0xE1, b"http://ns.adobe.com/xmp/extension/\0" + bytes(50)), "extended XMP"),
        ((0xE1, b'http://ns.adobe.com/xap/1.0/\0<a GDepth:Data="AAAA"/>'), "depth map"),
        ((0xED, b"Photoshop 3.0\08BIM\x07\xd0" + bytes(6)), "paths"),
        ((0xE4, b"thermal readings"), "private data"),
    ],
)
def test_what_a_jpeg_cannot_pass_on_is_reported(tmp_path, segment, loss):
    Image.fromarray(ramp()).save(tmp_path / "in.jpg")
    with_segments(tmp_path / "in.jpg", segment)
    output, (lost,) = rewrite(tmp_path / "in.jpg", "out.jpg")
    assert loss in lost
    assert segment[1] not in output.read_bytes()


@pytest.mark.parametrize("suffix", [".png", ".webp", ".heic", ".avif"])
def test_content_credentials_are_reported_in_any_format(tmp_path, suffix):
    path = tmp_path / f"in{suffix}"
    files.write(path, [ramp()])
    data = path.read_bytes()
    if suffix == ".png":
        data = data[:33] + b"\0\0\0\4caBXc2pa" + zlib.crc32(b"caBXc2pa").to_bytes(4) + data[33:]
    elif suffix == ".webp":
        data = b"RIFF" + struct.pack("<I", len(data) + 4) + data[8:] + b"C2PA\4\0\0\0c2pa"
    else:
        data += b"\0\0\0\x1cuuid" + bytes(16) + b"c2pa"
    path.write_bytes(data)
    assert "content credentials" in rewrite(path, f"out{suffix}")[1][0]


def test_heic_keeps_its_hdr_light_levels(tmp_path):
    levels = {"max_content_light_level": 900, "max_pic_average_light_level": 150}
    image = pillow_heif.from_bytes("RGB", (48, 32), ramp().tobytes())
    image.save(tmp_path / "in.heic", content_light_level=levels)
    output, lost = rewrite(tmp_path / "in.heic", "out.heic")
    assert (pillow_heif.open_heif(output).info["content_light_level"], lost) == (levels, [])
    assert "its HDR light levels are dropped" in rewrite(output, "out.png")[1]


def test_avif_keeps_its_hdr_light_levels(tmp_path):
    levels = struct.pack(">HH", 900, 150)
    like = files.Picture((), format="avif", metadata=files.Metadata(native=((b"clli", levels),)))
    files.write(tmp_path / "in.avif", [ramp()], like)
    output = rewrite(tmp_path / "in.avif", "out.avif")[0]
    assert b"\0\0\0\x0cclli" + levels in output.read_bytes()
    assert np.abs(look(output)[0].astype(int) - ramp()).mean() < 3


def test_a_dark_raw_stays_dark_and_is_marked_as_srgb(tmp_path):
    source, colour_space, width = tmp_path / "in.dng", 40961, 40962
    exif = {}
    exif.update({MAKE: "Maker", 272: "Model", 262: 32803, 50706: b"\1\4\0\0", 50717: 65_535})
    exif.update({33421: (2, 2), 33422: b"\0\1\1\2", 700: b'<a xmp:Rating="5" crs:Exposure="2"/>'})
    exif[EXIF] = {colour_space: 65_535, width: 999}
    Image.fromarray(np.full((48, 64), 1311, np.uint16)).save(source, "TIFF", tiffinfo=exif)
    assert files.read(source).recording.curve == "srgb"
    with tifffile.TiffFile(rewrite(source, "out.tif")[0]) as file:
        # A fiftieth of white is 0.152 in sRGB.
        assert np.median(file.asarray()) / 65_535 == pytest.approx(0.152, abs=0.01)
        assert file.pages[0].tags[EXIF].value == {"ColorSpace": 1}
        assert file.pages[0].tags[700].value == b'<a xmp:Rating="5"/>'
