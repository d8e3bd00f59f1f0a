"""Kernel files: ``.npy``, or any picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unblur.disk import atomic
from unblur.errors import InputError
from unblur.files.access import read, write
from unblur.files.formats import FORMATS, format_named
from unblur.files.mosaic import kernel_on_sensor, kernel_on_sites
from unblur.files.picture import Picture, Pixels, cast, full_scale, grid

#: Far more than any kernel needs, and little enough to refuse a wrong file at once.
_MAX_VALUES = 4096 * 4096
#: An array's last axis is colour up to this length, so a saved stack of kernels is wider.
_MAX_CHANNELS = 4


def read_kernel(path: Path | str, like: Picture | None = None) -> Pixels:
    """One 2-D kernel, on the file's own scale. See `read_kernels`."""
    kernels = read_kernels(path, like)
    if len(kernels) > 1:
        raise InputError(f"cannot use the kernel {path}: it holds {len(kernels)} kernels, not one")
    return kernels[0]


def read_kernels(path: Path | str, like: Picture | None = None) -> list[Pixels]:
    """Each upright 2-D kernel in a file, on the file's own scale. Colours are averaged.

    A picture that declares a tone curve is decoded; any other holds the light itself. The kernels
    may be one for each page, or the planes of a 3-D PSF. `like` is the picture that they are for.
    It matters for FITS (see `write_kernels`), and for a mosaic, whose kernels are resampled.
    """
    return [page[..., 0] for page in read_planes(path, like).pages]


def read_planes(path: Path | str, like: Picture | None = None) -> Picture:
    """`read_kernels`, as the pages of a picture that says where each lies in depth and channel."""
    path = Path(path)
    if _is_array(path):
        array = _in_row_order(_read_array(path), like)
        kernels = list(array.reshape(-1, *array.shape[-2:]))
        axes = [("channel", len(array)), ("z", array.shape[1])]
        places = grid(axes) if array.ndim == 4 else ()
    else:
        picture = read(path, _MAX_VALUES)
        places = picture.places
        kernels = [_light(page, picture) for page in picture.pages]
    if not all(np.isfinite(kernel).all() for kernel in kernels):
        raise InputError(f"cannot use the kernel {path}: it has NaN or infinite values")
    # Of the whole file, since the outer planes of a 3-D PSF may be empty.
    if not sum(kernel.sum() for kernel in kernels) > 0:
        cause = "its sum is not positive" if any(map(np.any, kernels)) else "it is all zero"
        raise InputError(f"cannot use the kernel {path}: {cause}")
    if like and like.mosaic:
        from unblur.blur.psf import clean_kernel

        # Cleaned first, as resampling would hide an offset or FFT order.
        kernels = [kernel_on_sites(clean_kernel(kernel).numpy()) for kernel in kernels]
    return Picture(tuple(kernel[..., None] for kernel in kernels), places=places)


def write_kernel(path: Path | str, kernel: Pixels, like: Picture | None = None) -> None:
    """Save one 2-D kernel atomically. See `write_kernels`."""
    write_kernels(path, [kernel], like)


def write_kernels(path: Path | str, kernels: Sequence[Pixels], like: Picture | None = None) -> None:
    """Save a kernel for each page of `like`, or just one if they are all the same.

    ``.npy``, TIFF and FITS keep the values. Other formats are scaled so that the peak is white.
    The rows of a ``.npy`` for a FITS picture run bottom to top, as astropy's do for the picture.
    3-D kernels are one for each channel or z-stack, and go into ``.npy``, TIFF or, alone, FITS.
    """
    path = Path(path)
    if any(kernel.ndim == 3 for kernel in kernels):
        _write_volumes(path, kernels, like)
        return
    if like and like.mosaic:
        kernels = [kernel_on_sensor(kernel) for kernel in kernels]
    if all(np.array_equal(kernel, kernels[0]) for kernel in kernels):
        stack = np.array(kernels[:1], np.float32)
    else:
        stack = _stacked(kernels, (max(max(kernel.shape) for kernel in kernels),) * 2)
    if path.suffix.lower() == ".npy":
        _write_array(path, stack, like)
        return
    dtype = np.dtype(FORMATS[format_named(path)].dtypes[-1])
    if dtype.kind == "u":
        stack = cast(stack / stack.max() * full_scale(dtype), dtype)
    write(path, list(stack))


def _stacked(kernels: Sequence[Pixels], sides: Sequence[int]) -> Pixels:
    """Padded to these odd sides, and wide enough not to be read back as colours."""
    sides = [*sides[:-2], *(max(side, _MAX_CHANNELS + 1) for side in sides[-2:])]
    margins = [[(n // 2, n // 2) for n in np.subtract(sides, each.shape)] for each in kernels]
    return np.array(list(map(np.pad, kernels, margins)), np.float32)


def _write_volumes(path: Path, kernels: Sequence[Pixels], like: Picture | None) -> None:
    volumes = [kernel.reshape(-1, *kernel.shape[-2:]) for kernel in kernels]
    stack = _stacked(volumes, np.max([volume.shape for volume in volumes], 0).tolist())
    format = "npy" if path.suffix.lower() == ".npy" else format_named(path)
    if format == "fits" and len(stack) == 1:
        write(path, list(stack[0]))
    elif format == "tiff":
        from tifffile import imwrite

        with atomic(path) as temporary:
            imwrite(temporary, stack.swapaxes(0, 1), imagej=True, metadata={"axes": "ZCYX"})
    elif format == "npy":
        _write_array(path, stack, like)
    else:
        raise InputError(f"cannot write {path}: save these 3-D PSFs as .npy, .npz or .tif")


def _write_array(path: Path, stack: Pixels, like: Picture | None) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.save(file, _in_row_order(stack[0] if len(stack) == 1 else stack, like))


def check_kernel_name(path: Path, count: int = 1) -> None:
    """Refuse a name under which `count` kernels cannot be saved."""
    if path.suffix.lower() == ".npy":
        return
    try:
        format = FORMATS[format_named(path)]
    except InputError as error:
        raise InputError(f"{error}, .npy") from error
    if count > 1 and not format.pages:
        raise InputError(f"cannot write {path}: a kernel for each of {count} pages needs a .npy")


def _is_array(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(6) == np.lib.format.MAGIC_PREFIX or path.suffix.lower() == ".npy"
    except OSError as error:
        raise InputError(f"cannot read the kernel {path}: {error.strerror}") from error


def _read_array(path: Path) -> Pixels:
    try:
        # Mapping the file refuses pickles, and a header that claims more than is there.
        array: Pixels = np.lib.format.open_memmap(path, mode="r")
        if array.dtype.kind not in "biuf":
            raise ValueError(array.dtype)
    except Exception as error:
        raise InputError(
            f"cannot read the kernel {path}: it is damaged or pickled, not a plain array of numbers"
        ) from error
    while array.ndim > 2 and len(array) == 1:
        array = array[0]
    colours = array.ndim == 4 and array.shape[3] <= _MAX_CHANNELS
    if array.ndim not in (2, 3, 4) or colours or not 0 < array.size <= _MAX_VALUES:
        raise InputError(f"cannot use the kernel {path}: it must be 2-D or 3-D, not {array.shape}")
    values = np.array(array, np.float64)
    if values.ndim == 3 and values.shape[2] <= _MAX_CHANNELS:
        return values[..., :3].mean(2)
    return values


def _light(page: Pixels, picture: Picture) -> Pixels:
    colours = (page[..., :-1] if picture.alpha else page).astype(np.float64)
    curve = picture.recording.curve
    if curve not in (None, "linear") and not _is_saved_kernel(picture):
        from unblur.blur.tone import ToneCurve

        white, table = picture.recording.white or full_scale(page.dtype), ToneCurve.of(curve).table
        colours = white * np.interp(colours, np.linspace(0, white, len(table)), table)
    if picture.alpha:
        colours *= page[..., -1:] / full_scale(page.dtype)
    return colours.mean(2)


def _is_saved_kernel(picture: Picture) -> bool:
    """Whether `write_kernels` made this HEIC or AVIF, whose encoder calls any picture sRGB."""
    page, metadata = picture.pages[0], picture.metadata
    return (
        picture.format in ("heic", "avif")
        and picture.recording.curve == "srgb"
        and not metadata.icc
        and (metadata.bits, page.shape[2]) == (FORMATS[picture.format].max_bits, 1)
    )


def _in_row_order(kernel: Pixels, like: Picture | None) -> Pixels:
    return np.flip(kernel, -2) if like and like.format == "fits" else kernel
