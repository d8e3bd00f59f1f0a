"""What ImageJ says of a TIFF: its axes and calibration, colour tables, labels and overlays."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import tifffile

from unblur.files import tags, units
from unblur.files.picture import Picture, grid
from unblur.files.tags import Field, Tags

BYTE_COUNTS, METADATA = 50838, 50839
#: A hyperstack's axes, slowest first.
_AXES = {"frames": "time", "slices": "z", "channels": "channel"}


def described(picture: Picture, notes: dict[str, Any]) -> Picture:
    """The picture with the axes, voxel size and extras in tifffile's `imagej_metadata`."""
    axes = [(axis, int(notes.get(key, 1))) for key, axis in _AXES.items()]
    fits = math.prod(size for _, size in axes) == len(picture.pages)
    first = picture.metadata.tags[0]
    in_centimetres = tags.number(first, tags.RESOLUTION_UNIT) == tags.CENTIMETRE
    unit = notes.get("unit", "cm" if in_centimetres else "")
    down, across = (tags.number(first, tag) for tag in (tags.Y_RESOLUTION, tags.X_RESOLUTION))
    voxel = units.voxel(
        units.nanometres(notes.get("spacing"), notes.get("zunit", unit)),
        units.nanometres(down and 1 / down, notes.get("yunit", unit)),
        units.nanometres(across and 1 / across, unit),
    )
    return replace(
        picture,
        places=grid(axes) if fits else (),
        recording=replace(picture.recording, voxel=voxel),
        metadata=replace(picture.metadata, imagej=notes),
    )


def extras(notes: dict[str, Any], history: Sequence[str]) -> Tags:
    """ImageJ's own two tags, with the history added to what Image > Show Info displays."""
    if history:
        notes = notes | {"Info": "\n".join(filter(None, [notes.get("Info"), *history]))}
    # Lower-case keys come from the description, where "overlays" is only a count.
    binary = {key: value for key, value in notes.items() if not key.islower()}
    written: Sequence[Any] = tifffile.imagej_metadata_tag(binary, "<")
    return {tag: Field(kind, data) for tag, kind, _, data, _ in written}
