"""The z-stacks among a picture's pages."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from unblur.files.picture import PagePlace, Picture, Pixels

#: Pages that do not say what they are count as a z-stack if there are this many, and each differs
#: from the next by under this share of what it does from the one this many further on.
LEAST_DEPTH, SMOOTH_CHANGE, FAR = 8, 0.4, 4
#: They are compared in blocks of at least this side, which hides the noise, and at most this many.
BLOCK, MOST_BLOCKS = 4, 128


@dataclass(frozen=True)
class ZStack:
    """The planes of one image at one time point and in one channel.

    Attributes
    ----------
    indices
        Which of the picture's pages it is made of, in order of depth.
    """

    time: int
    channel: int
    indices: tuple[int, ...]
    planes: tuple[Pixels, ...] = field(repr=False)

    def volume(self) -> Pixels:
        """A new (depth, height, width, channels) array."""
        return np.stack(self.planes)


def z_stacks(picture: Picture) -> list[ZStack]:
    """Gather the pages into stacks. Every page is in one, which may be a single plane deep.

    Where no axis is declared as depth, an unknown axis is taken for it; `Picture.axes` tells.
    """
    places = picture.arrangement
    deep = {place.image for place in places if place.z}
    groups: defaultdict[tuple[PagePlace, tuple[int, ...], str], list[int]] = defaultdict(list)
    for index in sorted(range(len(places)), key=places.__getitem__):
        place, page = places[index], picture.pages[index]
        origin = place._replace(z=0, unknown=place.unknown if place.image in deep else 0)
        groups[origin, page.shape, page.dtype.name].append(index)
    return [
        ZStack(place.time, place.channel, tuple(own), tuple(picture.pages[n] for n in own))
        for (place, _, _), own in groups.items()
    ]


def is_z_stack(picture: Picture) -> bool:
    """Whether it declares a depth, or its pages change as smoothly as a scan through focus does."""
    if "z" in picture.axes:
        return True
    planes = max((stack.planes for stack in z_stacks(picture)), key=len)
    if len(planes) < LEAST_DEPTH:
        return False
    side = max(BLOCK, min(planes[0].shape[:2]) // MOST_BLOCKS)
    rows, columns = (length // side for length in planes[0].shape[:2])
    cells = (plane[: rows * side, : columns * side] for plane in planes)
    with np.errstate(all="ignore"):  # missing values count for nothing
        coarse = np.stack(
            [each.reshape(rows, side, columns, side, -1).mean((1, 3)) for each in cells]
        )
        near, far = (np.nansum((coarse[n:] - coarse[:-n]) ** 2) / len(coarse[n:]) for n in (1, FAR))
    return bool(near < SMOOTH_CHANGE * far)


def as_pages(stacks: Sequence[ZStack], volumes: Iterable[Pixels]) -> list[Pixels]:
    """Put a new volume for each of `z_stacks` back in the order of the picture's pages."""
    pages: dict[int, Pixels] = {}
    for stack, volume in zip(stacks, volumes, strict=True):
        pages.update(zip(stack.indices, volume, strict=True))
    return [pages[index] for index in range(len(pages))]
