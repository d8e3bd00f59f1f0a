"""What the methods look at: the caller's frames, cut to the region."""

from collections.abc import Sequence

from torch import Tensor

from unblur.api.arrays import Frame
from unblur.blur.tone import Tone
from unblur.observe.region import Detail
from unblur.observe.scene import Scene, side_by_side
from unblur.result import Region

#: Without a kernel size, blurs up to this many pixels are looked for, or a third of the picture.
LONGEST_BLUR = 255
#: Of pictures that share a blur, those with most detail are searched side by side: how many, the
#: pixels taken from each, and the gap between them.
MOST_TOGETHER, PIXELS_EACH, GAP = 4, 260_000, 32


def cut(planes: Tensor, region: Region | None) -> Tensor:
    """A view of the region of (..., H, W) planes."""
    if region is None:
        return planes
    x, y, width, height = region
    return planes[..., y : y + height, x : x + width]


def in_frame(part: tuple[slice, slice], region: Region | None) -> Region:
    """Where these rows and columns of a region lie in the frame."""
    (rows, columns), (x, y, _, _) = part, region or (0, 0, 0, 0)
    return x + columns.start, y + rows.start, columns.stop - columns.start, rows.stop - rows.start


def scene_of(frames: Sequence[Frame], region: Region | None, gamma: float = 1.0) -> Scene:
    """The one scene that stands for all the frames, in the space of this gamma."""
    scenes = []
    for frame in frames:
        planes, mask, clipped = (
            cut(each, region) for each in (frame.planes, frame.mask, frame.clipped)
        )
        scenes.append(Scene.of(planes, mask, clipped, Tone(gamma, frame.zero)))
    if len(scenes) == 1:
        return scenes[0]
    best = sorted(scenes, key=lambda scene: -scene.energy)[:MOST_TOGETHER]
    return side_by_side([scene.cropped(*Detail(scene).best(PIXELS_EACH)) for scene in best], GAP)


def longest_blur(scene: Scene) -> int:
    """The extent to search up to when the caller gave none."""
    return max(3, min(min(scene.shape) // 3, LONGEST_BLUR))
