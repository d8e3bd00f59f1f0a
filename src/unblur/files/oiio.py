"""Pixels, through OpenImageIO. Its tags are rebuilt rather than copied, so few of them are used."""

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path

import OpenImageIO as oiio

from unblur.disk import scratch
from unblur.errors import InputError
from unblur.files.picture import (
    Metadata,
    Picture,
    Pixels,
    check_size,
    counted_pixels,
    unpremultiplied,
)
from unblur.recording import Recording

CMYK_LOSS = "CMYK is converted to RGB without a profile, so colours may shift"
#: Formats whose floats are light itself.
_LINEAR = ("openexr", "hdr")
#: Inches in each resolution unit, as the readers spell them.
_INCHES = {"in": 1.0, "inch": 1.0, "cm": 1 / 2.54, "m": 1 / 0.0254, "meter": 1 / 0.0254}
#: Readers that hand over colours multiplied by alpha unless they say otherwise.
_PREMULTIPLYING = ("tiff", "openexr")
_OPTIONS: dict[str, dict[str, str | int]] = {
    # Restored detail is as fine as a pixel, in colour too.
    "jpeg": {"compression": "jpeg:97", "jpeg:subsampling": "4:4:4"},
    # Runs after the Paeth filter: on photos, a sixth of the default's time for a tenth more bytes.
    "png": {"compression": "rle", "png:filter": 128},
    "webp": {"compression": "lossless:50", "webp:method": 2},
}


def decode(path: Path, max_pixels: int, skip: Container[int] = ()) -> Picture:
    """A file's pages as they are stored, but for those numbered in `skip`."""
    with _opened(path) as file:
        specs, pixels = [], 0
        pages: list[Pixels] = []
        for index in takewhile(lambda index: file.seek_subimage(index, 0), count()):
            if index in skip:
                continue
            spec = oiio.ImageSpec(file.spec())
            pixels += spec.depth * counted_pixels((spec.height, spec.width, spec.nchannels))
            check_size(pixels, max_pixels)
            values = file.read_image(spec.format)
            if values is None or file.has_error:
                raise InputError("it is truncated or damaged")
            pages += list(values.reshape(-1, spec.height, spec.width, spec.nchannels))
            specs.append(spec)
        format = file.format_name()

    first = specs[0]
    alphas = {spec.nchannels > 1 and spec.channelnames[-1] == "A" for spec in specs}
    if len(alphas) > 1:
        raise InputError("only some of its pages have transparency; split it first")
    alpha = alphas.pop()
    premultiplied = alpha and format in _PREMULTIPLYING and not first.get("oiio:UnassociatedAlpha")
    bits = first.get_int_attribute("oiio:BitsPerSample")
    profile = first.getattribute("ICCProfile")
    metadata = Metadata(
        icc=b"" if profile is None else bytes(profile),
        dpi=_dpi(first),
        bits=bits if bits in (10, 12, 14) else None,
        premultiplied=premultiplied,
    )
    dropped = []
    space = first.get_string_attribute(f"{format}:ColorSpace")
    if space in ("CMYK", "YCbCrK") or metadata.icc[16:20] == b"CMYK":
        dropped.append(CMYK_LOSS)
    if premultiplied:
        pages = [unpremultiplied(page) for page in pages]
    recording = Recording(curve="linear" if format in _LINEAR else None)
    return Picture(tuple(pages), alpha, format, metadata, tuple(dropped), recording)


def encode(picture: Picture, format: str) -> bytes:
    """A file of one page's pixels and their resolution."""
    (page,) = picture.pages
    with scratch() as folder:
        path = Path(folder, "picture")
        # On a full disk the JPEG writer ends the process and the WebP writer hangs, so find out
        # first. No writer makes even noise half as large again.
        try:
            path.write_bytes(bytes(page.nbytes * 3 // 2 + 4096))
        except OSError as error:
            raise OSError(f"{error.strerror} while encoding it in {path.parents[1]}") from error
        file = oiio.ImageOutput.create(format)
        assert file is not None
        if file.open(str(path), _spec(page, picture, format)):
            file.write_image(page)
        file.close()
        # Failures are not always in the return values.
        if failure := file.geterror():
            raise OSError(failure.splitlines()[0])
        return path.read_bytes()


def _spec(page: Pixels, picture: Picture, format: str) -> oiio.ImageSpec:
    height, width, channels = page.shape
    spec = oiio.ImageSpec(width, height, channels, page.dtype.name)
    spec.alpha_channel = channels - 1 if picture.alpha else -1
    spec.attribute("oiio:UnassociatedAlpha", 1)
    for name, value in _OPTIONS.get(format, {}).items():
        spec.attribute(name, value)
    if picture.metadata.dpi:
        spec.attribute("ResolutionUnit", "inch")
        spec.attribute("XResolution", float(picture.metadata.dpi[0]))
        spec.attribute("YResolution", float(picture.metadata.dpi[1]))
    return spec


@contextmanager
def _opened(path: Path) -> Iterator[oiio.ImageInput]:
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    if os.fsencode(path).decode(errors="replace") == str(path):
        file = oiio.ImageInput.open(str(path), config)
    else:  # OpenImageIO takes only names that are valid Unicode
        with scratch() as folder:
            Path(folder, "picture").symlink_to(path.absolute())
            file = oiio.ImageInput.open(str(Path(folder, "picture")), config)
    if file is None:
        raise ValueError(oiio.geterror())
    file.geterror()  # so far only warnings, such as of the stray bytes that some cameras write
    try:
        yield file
    finally:
        file.geterror()  # an error that nobody collects is printed
        file.close()


def _dpi(spec: oiio.ImageSpec) -> tuple[float, float] | None:
    inches = _INCHES.get(spec.get_string_attribute("ResolutionUnit"))
    across, down = spec.get_float_attribute("XResolution"), spec.get_float_attribute("YResolution")
    return (across / inches, down / inches) if inches and across > 0 and down > 0 else None
