"""Stacks keep their axes and notes. tifffile and astropy make and check them."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from file_support import noise, rewrite

from unblur import InputError, files
from unblur.files import tiff_writer


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_stack_keeps_its_pages_and_axes(tmp_path, kind):
    source, stack = tmp_path / "in.tif", noise(6, "u2").T.reshape(3, 2, 26, 18)
    tifffile.imwrite(source, stack, metadata={"axes": "ZCYX"}, **{kind: True})
    with tifffile.TiffFile(rewrite(source, "out.tif")[0]) as file:
        assert (file.series[0].kind, file.series[0].axes) == (kind, "ZCYX")
        assert np.array_equal(file.asarray(), stack)
    with pytest.raises(InputError, match="PNG cannot hold 6 pages"):
        rewrite(source, "out.png")


def test_a_stack_that_ends_early_is_refused(tmp_path):
    source, stack = tmp_path / "in.tif", noise(5).T
    tifffile.imwrite(source, stack, imagej=True, truncate=True)
    source.write_bytes(source.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        files.read(source)
    tifffile.imwrite(source, stack)
    source.write_bytes(source.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        files.read(source)


def hyperstack(dtype="u2"):
    """Two by three by four planes."""
    return np.moveaxis(noise(24, dtype), -1, 0).reshape(2, 3, 4, 18, 26)


def save(path, kind, stack, axes):
    if kind == "fits":
        names = {"T": "TIME", "Z": "Z", "C": "WAVE-LOG"}
        cards = {f"CTYPE{n}": names[axis] for n, axis in enumerate(axes[::-1], 3)}
        fits.writeto(path, stack, fits.Header(cards))
    else:
        metadata = {"axes": axes + "YX"}
        tifffile.imwrite(path, stack, photometric="minisblack", metadata=metadata, **{kind: True})


@pytest.mark.parametrize(
    ("kind", "axes"),
    [("imagej", "TZC"), ("ome", "TZC"), ("ome", "ZCT"), ("fits", "CZT"), ("shaped", "ZTC")],
)
def test_pages_gather_into_a_z_stack_for_each_time_and_channel(tmp_path, kind, axes):
    save(tmp_path / "in", kind, hyperstack(), axes)
    picture = files.read(tmp_path / "in")
    assert picture.axes == ("time", "channel", "z")
    expected = hyperstack().transpose(*map(axes.index, "TCZ"), 3, 4)
    expected = expected[..., ::-1, :] if kind == "fits" else expected
    stacks = files.z_stacks(picture)
    assert len(stacks) == expected.shape[0] * expected.shape[1]
    for stack in stacks:
        assert np.array_equal(stack.volume()[..., 0], expected[stack.time, stack.channel])
    pages = files.as_pages(stacks, (stack.volume() // 2 for stack in stacks))
    assert np.array_equal(pages, np.array(picture.pages) // 2)


def test_an_unknown_axis_is_taken_for_depth_and_time_is_not(tmp_path):
    files.write(tmp_path / "plain.tif", list(hyperstack()[0, 0]))
    plain = files.read(tmp_path / "plain.tif")
    assert plain.axes == ("unknown",)
    assert [stack.indices for stack in files.z_stacks(plain)] == [(0, 1, 2, 3)]
    save(tmp_path / "film.tif", "imagej", hyperstack()[0, 0], "T")
    film = files.z_stacks(files.read(tmp_path / "film.tif"))
    assert [stack.indices for stack in film] == [(0,), (1,), (2,), (3,)]


def test_the_images_of_an_ome_file_are_separate_stacks(tmp_path):
    with tifffile.TiffWriter(tmp_path / "in.tif", ome=True) as file:
        for stack in hyperstack()[:, :, 0]:
            file.write(stack, photometric="minisblack", metadata={"axes": "ZYX"})
    stacks = files.z_stacks(files.read(rewrite(tmp_path / "in.tif", "out.tif")[0]))
    assert [stack.indices for stack in stacks] == [(0, 1, 2), (3, 4, 5)]


@pytest.mark.parametrize("dtype", ["float32", "uint32"])
@pytest.mark.parametrize("kind", ["shaped", "imagej", "ome", "fits"])
def test_a_stack_may_come_back_in_a_wider_type(tmp_path, kind, dtype):
    save(tmp_path / "in", kind, hyperstack(), "TZC")
    picture, output = files.read(tmp_path / "in"), tmp_path / "out"
    pages = [page.astype(dtype) * 3 for page in picture.pages]
    assert files.write(output, pages, picture, picture.format) == []
    found = fits.getdata(output) if kind == "fits" else tifffile.imread(output)
    assert found.dtype.name == dtype
    assert np.array_equal(found, hyperstack().astype(dtype) * 3)
    assert files.read(output).places == picture.places
    if kind == "ome":
        assert b'Type="%s"' % dtype.replace("float32", "float").encode() in output.read_bytes()


@pytest.mark.parametrize("how", [{"bitspersample": 12}, {"extrasamples": ["unassalpha"]}])
def test_a_wider_type_keeps_the_units_of_packed_bits_and_of_alpha(tmp_path, how):
    stored = noise(2 if "extrasamples" in how else 1, "u2").squeeze() >> 4
    tifffile.imwrite(tmp_path / "in.tif", stored, photometric="minisblack", **how)
    picture = files.read(tmp_path / "in.tif")
    files.write(tmp_path / "out.tif", [picture.pages[0].astype("f4")], picture)
    expected = stored / (1, 65_535) if picture.alpha else stored
    np.testing.assert_allclose(tifffile.imread(tmp_path / "out.tif"), expected, atol=0.07)


@pytest.mark.parametrize("kind", ["imagej", "ome", "fits"])
def test_a_result_records_how_it_was_made(tmp_path, kind):
    save(tmp_path / "0", kind, hyperstack(), "TZC")
    for step, line in enumerate(["PSF: <b\u00e9ad>.tif", "Method: fast"]):
        picture, output = files.read(tmp_path / str(step)), tmp_path / str(step + 1)
        files.write(output, picture.pages, picture, picture.format, history=[line])
    if kind == "fits":
        assert list(fits.getheader(output)["HISTORY"]) == [r"PSF: <b\xe9ad>.tif", "Method: fast"]
        return
    with tifffile.TiffFile(output) as file:
        assert np.array_equal(file.asarray(), hyperstack())
        if kind == "ome":
            description, _ = ElementTree.fromstring(file.ome_metadata).find("{*}Image")
        text = description.text if kind == "ome" else file.imagej_metadata["Info"]
    assert text == "PSF: <b\u00e9ad>.tif\nMethod: fast"


@pytest.mark.parametrize("large", [False, True])
def test_an_imagej_stack_that_lists_only_its_first_page_is_whole(tmp_path, monkeypatch, large):
    source = tmp_path / "in.tif"
    tifffile.imwrite(source, hyperstack(), imagej=True, truncate=True, byteorder=">")
    with pytest.raises(InputError, match="over the limit"):
        files.read(source, max_pixels=1000)
    if large:
        monkeypatch.setattr(tiff_writer, "_CLASSIC_BYTES", 1000)
    with tifffile.TiffFile(rewrite(source, "out.tif")[0]) as file:
        assert (len(file.pages), file.is_bigtiff) == (1 if large else 24, False)
        assert np.array_equal(file.asarray(), hyperstack())


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_imagej_keeps_its_values_colour_tables_and_labels(tmp_path, dtype):
    source, stack = tmp_path / "in.tif", hyperstack(dtype)[0, :2, 0]
    table = (np.arange(256) * np.array([[256], [90], [0]])).astype(np.uint16)
    extras = {"axes": "CYX", "Labels": ["a", "\u00b5"], "LUTs": [(table >> 8).astype("u1")] * 2}
    tifffile.imwrite(source, stack, imagej=True, colormap=table, metadata=extras, byteorder=">")
    assert np.array_equal(np.squeeze(files.read(source).pages), stack)
    output, lost = rewrite(source, "out.tif")
    with tifffile.TiffFile(source) as old, tifffile.TiffFile(output) as new:
        np.testing.assert_array_equal(new.asarray(), stack, strict=True)
        assert (new.pages[0].photometric, lost) == (old.pages[0].photometric, [])
        assert np.array_equal(new.pages[0].colormap, table)
        np.testing.assert_equal(new.imagej_metadata, old.imagej_metadata)
    assert "its colour table is dropped" in rewrite(source, "out.fits")[1]


@pytest.mark.parametrize("channel", [0, 1])
def test_one_file_of_an_ome_set_gives_a_result_that_stands_alone(tmp_path, channel):
    stacks = hyperstack()[:, :, 0]
    links = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="3"><UUID FileName="{c}.ome.tif">id{c}</UUID>'
        "</TiffData>"
        for c in (0, 1)
    )
    for c, stack in enumerate(stacks):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="id{c}"><Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint16" '
            'SizeX="26" SizeY="18" SizeZ="3" SizeC="2" SizeT="1"><Channel Name="DAPI"/>'
            f'<Channel Name="GFP"/>{links}<Plane TheC="1" TheZ="2" TheT="0"/>'
            "</Pixels></Image></OME>"
        )
        path = tmp_path / f"{c}.ome.tif"
        tifffile.imwrite(path, stack, photometric="minisblack", description=xml, metadata=None)
    source = tmp_path / f"{channel}.ome.tif"
    assert np.array_equal(tifffile.imread(source), stacks)
    picture = files.read(source)
    assert (picture.axes, picture.copyable) == (("z",), False)
    (lost,) = files.write(tmp_path / "out.tif", [page // 2 for page in picture.pages], picture)
    assert "OME set" in lost
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert (file.series[0].kind, file.series[0].axes) == ("ome", "ZYX")
        assert np.array_equal(file.asarray(), stacks[channel] // 2)
        assert re.findall(r'Name="(.*?)"', file.ome_metadata) == [("DAPI", "GFP")[channel]]
        assert re.findall(r'TheC="(.)"', file.ome_metadata) == ["0"] * channel
