"""The OME-XML that describes a microscope's TIFF (schema 2016-06)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.dom import minidom
from xml.dom.minidom import Document, Element
from xml.parsers.expat import ExpatError

from unblur.files import units
from unblur.files.picture import PagePlace, Picture

AXES = {"T": "time", "C": "channel", "Z": "z"}
#: The dtypes that OME has other names for.
_TYPES = {"float32": "float", "float64": "double"}


def parse(description: bytes) -> Document | None:
    """The XML in a TIFF's description, if it is OME's and is whole."""
    try:
        text = description.decode()
    except UnicodeDecodeError:  # some programs write the micro sign in Latin-1
        text = description.decode("latin-1")
    try:
        document = minidom.parseString(text.rstrip("\0"))
    except ExpatError:
        return None
    return document if _root(document).localName == "OME" else None


def described(picture: Picture, document: Document, name: str) -> tuple[Picture, bytes]:
    """The picture with its axes and voxel size, and XML that describes its pages alone.

    A pointer to a file, even to the one called `name` that it came from, would send the readers of
    a result to blurry pixels.
    """
    root, count = _root(document), len(picture.pages)
    images = _children(root, "Image")
    links = list(root.getElementsByTagNameNS("*", "UUID"))
    alone = len({link.getAttribute("FileName") for link in links}) == 1
    own = root.getAttribute("UUID")
    places: dict[int, PagePlace] = {}
    parted = not images  # the XML itself is in a companion file

    def is_here(link: Element) -> bool:
        named = link.getAttribute("FileName") == name
        return named or (_text(link) == own if own and not alone else alone)

    for number, image in enumerate(images):
        for pixels in _children(image, "Pixels"):
            blocks = _children(pixels, "TiffData")
            here = [block for block in blocks if all(map(is_here, _children(block, "UUID")))]
            planes = dict(_planes(pixels, here, number, count))
            if len(here) < len(blocks):
                parted = True
                planes = _keep_only(pixels, planes)
                if not planes:
                    root.removeChild(image)
            places |= planes
    for link in root.getElementsByTagNameNS("*", "UUID"):
        _remove(link)
    if own:
        root.removeAttribute("UUID")  # it identifies the blurry file

    first = next(iter(root.getElementsByTagNameNS("*", "Pixels")), root)
    size = (
        units.nanometres(first.getAttribute(key), first.getAttribute(key + "Unit") or "um")
        for key in ("PhysicalSizeZ", "PhysicalSizeY", "PhysicalSizeX")
    )
    loss = "it is one file of an OME set, and the result describes only this file's pages"
    picture = replace(
        picture,
        places=tuple(places.get(n, PagePlace(len(images) + n)) for n in range(count))
        if places
        else (),
        recording=replace(picture.recording, voxel=units.voxel(*size)),
        dropped=picture.dropped + (loss,) * parted,
        copyable=not parted and all(link.getAttribute("FileName") == "" for link in links),
    )
    return picture, document.toxml("UTF-8") if _children(root, "Image") else b""


def updated(document: Document, picture: Picture) -> bytes:
    """The XML of a result: with its pages' type and size, and its history."""
    for image in _children(_root(document), "Image"):
        for pixels in _children(image, "Pixels"):
            for block in _children(pixels, "TiffData")[:1]:
                page = picture.pages[min(_number(block, "IFD"), len(picture.pages) - 1)]
                kind = _TYPES.get(page.dtype.name, page.dtype.name)
                if kind != pixels.getAttribute("Type") and pixels.hasAttribute("SignificantBits"):
                    pixels.removeAttribute("SignificantBits")
                _set(pixels, Type=kind, SizeY=page.shape[0], SizeX=page.shape[1], BigEndian="false")
        if picture.metadata.history:
            _add_description(document, image, picture.metadata.history)
    return document.toxml("UTF-8")


def _planes(
    pixels: Element, blocks: Sequence[Element], image: int, pages: int
) -> Iterator[tuple[int, PagePlace]]:
    """The number and place of each page that these TiffData elements list."""
    sizes = {letter: _number(pixels, f"Size{letter}", 1) for letter in AXES}
    sizes["C"] = max(1, sizes["C"] // _samples(pixels))
    order = (pixels.getAttribute("DimensionOrder") or "XYCZT")[:1:-1]
    for block in blocks:
        first = 0
        for letter in order:
            first = first * sizes[letter] + _number(block, f"First{letter}")
        start = _number(block, "IFD")
        count = _number(block, "PlaneCount", 1 if block.hasAttribute("IFD") else pages)
        for step in range(min(count, pages - start, math.prod(sizes.values()) - first)):
            rest, place = first + step, {}
            for letter in reversed(order):
                rest, place[AXES[letter]] = divmod(rest, sizes[letter])
            yield start + step, PagePlace(image, **place)


def _keep_only(pixels: Element, planes: dict[int, PagePlace]) -> dict[int, PagePlace]:
    """Shrink an image to some of its planes, and return their new places."""
    ranks = {
        letter: {old: new for new, old in enumerate(sorted(_along(axis, planes)))}
        for letter, axis in AXES.items()
    }
    _set(pixels, SizeT=len(ranks["T"]), SizeZ=len(ranks["Z"]))
    _set(pixels, SizeC=len(ranks["C"]) * _samples(pixels))
    for number, channel in enumerate(_children(pixels, "Channel")):
        if number not in ranks["C"]:
            _remove(channel)
    for plane in _children(pixels, "Plane"):
        at = {f"The{key}": rank.get(_number(plane, f"The{key}")) for key, rank in ranks.items()}
        _set(plane, **at)
        if None in at.values():
            _remove(plane)
    blocks, moved = _children(pixels, "TiffData"), {}
    for page, place in planes.items():
        new = {letter: ranks[letter][getattr(place, axis)] for letter, axis in AXES.items()}
        block = blocks[0].cloneNode(False)
        assert block is not None
        _set(block, IFD=page, PlaneCount=1, **{f"First{key}": at for key, at in new.items()})
        pixels.insertBefore(block, blocks[0])
        moved[page] = PagePlace(place.image, **{AXES[key]: at for key, at in new.items()})
    for block in blocks:
        _remove(block)
    return moved


def _add_description(document: Document, image: Element, lines: Sequence[str]) -> None:
    description = next(iter(_children(image, "Description")), None)
    if description is None:
        name = image.tagName.removesuffix("Image") + "Description"
        description = document.createElementNS(image.namespaceURI, name)
        earlier = ("AcquisitionDate", "ExperimenterRef")  # the schema fixes the order
        later = (child for child in _children(image) if child.localName not in earlier)
        image.insertBefore(description, next(later, None))
    text = "\n" * bool(_text(description)) + "\n".join(lines)
    description.appendChild(document.createTextNode(text))


def _along(axis: str, planes: dict[int, PagePlace]) -> set[int]:
    return {getattr(place, axis) for place in planes.values()}


def _samples(pixels: Element) -> int:
    """Channels in each page: 3 for RGB, which SizeC counts too."""
    return next((_number(c, "SamplesPerPixel", 1) for c in _children(pixels, "Channel")), 1) or 1


def _root(document: Document) -> Element:
    assert document.documentElement is not None
    return document.documentElement


def _children(parent: Element, name: str = "") -> list[Element]:
    elements = (child for child in parent.childNodes if isinstance(child, Element))
    return [child for child in elements if name in ("", child.localName)]


def _text(element: Element) -> str:
    return "".join(child.nodeValue or "" for child in element.childNodes).strip()


def _number(element: Element, name: str, default: int = 0) -> int:
    return int(element.getAttribute(name) or default)


def _set(element: Element, **attributes: object) -> None:
    for name, value in attributes.items():
        element.setAttribute(name, str(value))


def _remove(element: Element) -> None:
    assert element.parentNode is not None
    element.parentNode.removeChild(element)
