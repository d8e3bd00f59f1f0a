"""Files come back whole. Pillow, tifffile, imagecodecs and astropy make and check them."""

import io
import os
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from astropy.io import fits
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from unblur import InputError, files
from unblur.files.formats import default_format

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description xmp:Rating="4" tiff:Orientation="6">'
    b"<xmp:Thumbnails><old/></xmp:Thumbnails></rdf:Description></x:xmpmeta>"
)
MAKE, ORIENTATION, EXIF, GPS, LENS, MAKER_NOTE = 271, 274, 34665, 34853, 42036, 37500


def noise(channels=3, dtype="uint8", shape=(18, 26)):
    values = np.random.default_rng(0).uniform(0, 1, (*shape, channels))
    if np.dtype(dtype).kind == "f":
        return (1000 * values - 200).astype(dtype)
    limits = np.iinfo(dtype)
    return (limits.min + values * (limits.max - limits.min)).astype(dtype)


def ramp():
    rows, columns = np.mgrid[:32, :48]
    return np.dstack([5 * columns, 7 * rows, 200 - 2 * rows - 2 * columns]).astype(np.uint8)


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif[MAKE], exif[ORIENTATION] = "Maker", orientation
    exif.get_ifd(EXIF)[LENS] = "50 mm"
    exif.get_ifd(GPS)[1] = "N"
    return exif.tobytes()


def rewrite(source, name):
    picture = files.read(source)
    return source.with_name(name), files.write(source.with_name(name), picture.pages, picture)


def look(path):
    """The upright pixels, profile, EXIF and XMP that a viewer finds."""
    if path.suffix == ".heic":
        image = pillow_heif.open_heif(path).to_pillow()
    else:
        image = Image.open(io.BytesIO(path.read_bytes()))
    exif = image.getexif()
    found = exif.get(MAKE), exif.get_ifd(EXIF).get(LENS), exif.get_ifd(GPS).get(1)
    return np.array(ImageOps.exif_transpose(image)), image.info, found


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


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "layout",
    [{}, {"byteorder": ">"}, {"planarconfig": "separate"}, {"tile": (16, 16)}, {"bigtiff": True}],
)
def test_tiff_keeps_its_values_in_any_layout(tmp_path, dtype, layout):
    source, pixels = tmp_path / "in.tif", noise(3, dtype)
    stored = np.moveaxis(pixels, -1, 0) if "planarconfig" in layout else pixels
    tifffile.imwrite(source, stored, photometric="rgb", metadata=None, **layout)
    if "tile" in layout and dtype == "f8":
        with pytest.raises(InputError, match="save it in strips"):
            files.read(source)
        return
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


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_stack_keeps_its_pages_and_axes(tmp_path, kind):
    source, stack = tmp_path / "in.tif", noise(6, "u2").T.reshape(3, 2, 26, 18)
    tifffile.imwrite(source, stack, metadata={"axes": "ZCYX"}, **{kind: True})
    with tifffile.TiffFile(rewrite(source, "out.tif")[0]) as file:
        assert (file.series[0].kind, file.series[0].axes) == (kind, "ZCYX")
        assert np.array_equal(file.asarray(), stack)
    with pytest.raises(InputError, match="PNG cannot hold 6 pages"):
        rewrite(source, "out.png")


def test_pages_may_differ_in_size_and_a_thumbnail_is_no_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(noise())
        file.write(noise(shape=(4, 4)), subfiletype=1)
        file.write(noise(1, shape=(30, 12))[..., 0])
    output, lost = rewrite(tmp_path / "in.tif", "out.tif")
    with tifffile.TiffFile(output) as file:
        assert [page.shape for page in file.pages] == [(18, 26, 3), (30, 12)]
    assert lost == ["its reduced-size copies are dropped"]


def test_a_stack_that_ends_early_is_refused(tmp_path):
    source, stack = tmp_path / "in.tif", noise(5).T
    tifffile.imwrite(source, stack, imagej=True, truncate=True)
    with pytest.raises(InputError, match="5 pages, but 1 can be read"):
        files.read(source)
    tifffile.imwrite(source, stack)
    source.write_bytes(source.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        files.read(source)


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


def test_a_tiff_holds_no_date_of_writing(tmp_path):
    files.write(tmp_path / "out.tif", [ramp()])
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert not {"DateTime", "XMP"} & {tag.name for tag in file.pages[0].tags}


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
