"""The formats: how each is recognised, and what each can hold."""

import gzip
import re
import stat
import zlib
from dataclasses import dataclass
from pathlib import Path

from unblur.errors import InputError
from unblur.files import tags
from unblur.files.picture import Picture

GZIP = b"\x1f\x8b"
#: DNG's version tag, and the photometric code of a colour filter array.
_DNG, _COLOUR_FILTER_ARRAY = 50706, 32803
_FLOATS = ("float32", "float64")
_UNSIGNED = ("uint8", "uint16")
_INTEGERS = (*_UNSIGNED, "uint32", "int8", "int16", "int32", "int64", "uint64")


@dataclass(frozen=True)
class Format:
    """A format that can be written.

    Attributes
    ----------
    dtypes
        What it stores. The last takes the place of any other.
    channels
        How many channels it can take, alpha aside. Empty for any number.
    as_colour
        The channel counts that it holds only as RGB: 1 for grey, 2 for grey with alpha.
    tags
        Whether it holds an ICC profile, EXIF and XMP.
    cicp
        Whether it holds H.273 colour codes, which is how HDR is marked.
    max_block
        The most bytes of EXIF, and of XMP.
    """

    label: str
    suffixes: tuple[str, ...]
    dtypes: tuple[str, ...] = ("uint8",)
    channels: tuple[int, ...] = (1, 3)
    as_colour: tuple[int, ...] = ()
    alpha: bool = True
    pages: bool = False
    tags: bool = True
    cicp: bool = False
    lossy: bool = False
    max_side: int = 2**31 - 1
    max_bits: int = 64
    max_block: int = 2**31 - 1

    @property
    def measures(self) -> bool:
        """Whether it holds values in any unit, and not only shades from black to white."""
        return "float64" in self.dtypes


FORMATS = {
    "jpeg": Format(
        "JPEG",
        (".jpg", ".jpeg", ".jpe", ".jfif"),
        alpha=False,
        lossy=True,
        max_side=65_500,
        max_block=65_500,
    ),
    "png": Format("PNG", (".png",), _UNSIGNED, cicp=True),
    "tiff": Format(
        "TIFF", (".tif", ".tiff"), (*_INTEGERS, "float16", *_FLOATS), channels=(), pages=True
    ),
    "webp": Format("WebP", (".webp",), as_colour=(1, 2), max_side=16_383),
    "bmp": Format("BMP", (".bmp",), as_colour=(2,), tags=False, max_side=65_535),
    "pnm": Format("PNM", (".pgm", ".ppm", ".pnm"), _UNSIGNED, alpha=False, tags=False),
    "heic": Format(
        "HEIC",
        (".heic", ".heif", ".hif"),
        _UNSIGNED,
        cicp=True,
        lossy=True,
        max_side=16_384,
        max_bits=12,
    ),
    "avif": Format(
        "AVIF", (".avif",), _UNSIGNED, cicp=True, lossy=True, max_side=16_384, max_bits=12
    ),
    "fits": Format(
        "FITS",
        (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz", ".fts.gz"),
        (*_INTEGERS, *_FLOATS),
        channels=(),
        alpha=False,
        pages=True,
        tags=False,
    ),
}

RAW_SUFFIXES = frozenset(
    re.findall(
        r"\S+",
        ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef "
        ".raf .raw .rw2 .rwl .sr2 .srf .srw .x3f",
    )
)
_READ_ONLY = (".mpo", ".gif", ".exr", ".hdr", ".jp2", ".jxl", ".pbm", ".pfm", ".psd", ".tga", ".fz")
_BY_SUFFIX = {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes}

_SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG",
    "webp": rb"RIFF....WEBP",
    "raw": rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILM|\0MRM|FOVb|II....HEAPCCDR|....ftypcrx ",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "bmp": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "pnm": rb"P[2356]\s",
    "fits": rb"SIMPLE  =",
    "avif": rb"....ftyp(....){0,8}avi[fs]",
    "heic": rb"....ftyp(....){0,8}(hei[cxms]|hev[cx]|mif1|msf1)",
}


def split_name(path: Path) -> tuple[str, str]:
    """A file's stem and suffix, where ".fits.gz" is one suffix."""
    both = "".join(path.suffixes[-2:])
    suffix = both if both.lower() in _BY_SUFFIX else path.suffix
    return path.name.removesuffix(suffix), suffix


def is_picture_name(path: Path) -> bool:
    """Whether a file's name says that it is a picture."""
    suffix = split_name(path)[1].lower()
    return suffix in _BY_SUFFIX or suffix in RAW_SUFFIXES or suffix in _READ_ONLY


def identify(path: Path) -> str:
    """A file's format by its first bytes, or "" if it is none of the main ones."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError("it is not an ordinary file")
    with path.open("rb") as file:
        head = file.read(64)
    if not head:
        raise InputError("the file is empty")
    if head.startswith(GZIP):
        with gzip.open(path) as packed:
            return "fits" if re.match(_SIGNATURES["fits"], packed.read(len(head))) else ""
    found = next((name for name, mark in _SIGNATURES.items() if re.match(mark, head, re.S)), "")
    # Most raw files are TIFF files on the outside, and some have no signature at all.
    if found == "tiff" and _is_camera_raw(path, named_so=path.suffix.lower() in RAW_SUFFIXES):
        return "raw"
    return found or ("raw" if path.suffix.lower() in RAW_SUFFIXES else "")


def _is_camera_raw(path: Path, named_so: bool) -> bool:
    """Whether a file with TIFF's signature is a camera's raw file."""
    first, *others = tags.of_pages(path) or [{}]
    if _DNG in first or tags.number(first, tags.PHOTOMETRIC) == _COLOUR_FILTER_ARRAY:
        return True
    only_previews = all(map(tags.is_preview, [first, *others]))
    return tags.MAKE in first and (named_so or only_previews)


def default_format(path: Path) -> tuple[str, str]:
    """The format and suffix of the result for a file: its own, or else TIFF's."""
    suffix = split_name(path)[1]
    try:
        format = identify(path)
    except (OSError, ValueError, EOFError, zlib.error):
        return "", suffix  # reading it will say why
    if format not in FORMATS:
        return "tiff", ".tif"
    return format, suffix if suffix.lower() in _BY_SUFFIX else FORMATS[format].suffixes[0]


def format_named(path: Path) -> str:
    """The format that a file's name asks for."""
    suffix = split_name(path)[1].lower()
    if suffix not in _BY_SUFFIX:
        choices = ", ".join(format.suffixes[0] for format in FORMATS.values())
        raise InputError(f"cannot write {path}: its name must end in one of {choices}")
    return _BY_SUFFIX[suffix]


def check_fits(picture: Picture, name: str) -> None:
    """Refuse a format that would lose whole pages or channels."""
    format = FORMATS[name]
    if name == "fits" != picture.format and len({page.shape for page in picture.pages}) > 1:
        raise InputError("FITS cannot hold pages of different sizes; write a .tif")
    if len(picture.pages) > 1 and not format.pages:
        raise InputError(f"{format.label} cannot hold {len(picture.pages)} pages; write a .tif")
    for page in picture.pages:
        colours = 1 if picture.mosaic else page.shape[2] - picture.alpha
        if format.channels and colours not in format.channels:
            raise InputError(f"{format.label} cannot hold {colours} channels; write a .tif")
        if max(page.shape[:2]) > format.max_side:
            raise InputError(f"{format.label} ends at {format.max_side} px a side; write a .tif")
