"""Pixels and tags, through OpenImageIO."""

from pathlib import Path

import OpenImageIO as oiio

from unblur.errors import InputError
from unblur.files.picture import Picture, check_size, upright


def read(path: Path, max_pixels: int) -> Picture:
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    file = oiio.ImageInput.open(str(path), config)
    if not file:
        oiio.geterror()
        raise InputError("it is not a picture")
    pages = []
    while file.seek_subimage(len(pages), 0):
        spec = file.spec()
        check_size(spec.image_pixels(), max_pixels)
        pages.append(upright(file.read_image(spec.format), spec.get_int_attribute("Orientation")))
    return Picture(tuple(pages), spec.alpha_channel > 0, file.format_name())


def write(path: Path, picture: Picture, format: str) -> list[str]:
    file = oiio.ImageOutput.create(format)
    for index, page in enumerate(picture.pages):
        spec = oiio.ImageSpec(
            page.shape[1],
            page.shape[0],
            page.shape[2],
            {"float32": "float", "float64": "double", "float16": "half"}.get(
                page.dtype.name, page.dtype.name
            ),
        )
        spec.attribute("oiio:UnassociatedAlpha", 1)
        file.open(str(path), spec, "AppendSubimage" if index else "Create")
        file.write_image(page)
    file.close()
    return []
