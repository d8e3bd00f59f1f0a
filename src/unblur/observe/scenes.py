"""The part of one or more pictures that their blur is measured on, under any tone curve."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from torch import Tensor

from unblur.blur.convolution import Box, Shape
from unblur.blur.tone import LINEAR, Tone, ToneCurve
from unblur.observe.observation import Observation
from unblur.observe.region import Detail
from unblur.observe.scene import Scene, side_by_side
from unblur.observe.sharpness import Sharpness
from unblur.result import Region

#: Pictures that share a blur are searched side by side: the pixels taken from them all, the least
#: from one that has them, and the gap between them.
SHARED_PIXELS, LEAST_PIXELS, GAP = 1_000_000, 30_000, 32
#: A smaller picture has too few edges to tell a blur from what it shows.
SMALLEST_SIDE = 48
#: Structure must stand this far above the noise, in amplitude, at half resolution.
LEAST_CONTRAST = 1.3


def box_of(region: Region | None) -> Box:
    """The rows and columns of a region. Without one, of the whole frame."""
    if region is None:
        return ()
    x, y, width, height = region
    return slice(y, y + height), slice(x, x + width)


def region_fits(region: Region, shape: Shape) -> bool:
    """Whether it lies inside a picture of this shape."""
    x, y, width, height = region
    return x + width <= shape[-1] and y + height <= shape[-2]


def region_of(box: Box, outer: Region | None = None) -> Region:
    """Where these rows and columns of the `outer` region lie in the frame."""
    (rows, columns), (x, y, _, _) = box, outer or (0, 0, 0, 0)
    return x + columns.start, y + rows.start, columns.stop - columns.start, rows.stop - rows.start


class Scenes:
    """The grey views of observations that share a blur, cut to a region. Each is built once."""

    def __init__(self, observations: Sequence[Observation], region: Region | None = None) -> None:
        self.region, self.pictures = region, len(observations)
        self.observations = [each.cropped(box_of(region)) for each in observations]
        if self.pictures > 1:
            self.observations = _shares(self.observations)
        self._linear: dict[ToneCurve, Scene] = {}

    @property
    def whole(self) -> bool:
        """Whether a scene is one whole frame."""
        return self.pictures == 1 and self.region is None

    @cached_property
    def stored(self) -> Scene:
        """In the values as they were stored."""
        return _joined([Scene.of(each) for each in self.observations])

    @cached_property
    def detail(self) -> Detail:
        """Where `stored` has its edges."""
        return Detail(self.stored)

    @cached_property
    def sharpness(self) -> Sharpness:
        return Sharpness.of(self.stored)

    def cropped(self, box: Box) -> "Scenes":
        """Of a part, so that a large frame need not be converted whole. A sheet stays as it is."""
        if self.pictures > 1 or self.stored.cropped(box).shape == self.stored.shape:
            return self
        return Scenes([self.observations[0].cropped(box)])

    def linear(self, curve: ToneCurve) -> Scene:
        """In light."""
        if curve == LINEAR:
            return self.stored
        if curve not in self._linear:
            self._linear.clear()  # a large frame's takes much room
            self._linear[curve] = self._converted(curve, Tone.linear)
        return self._linear[curve]

    def perceived(self, curve: ToneCurve) -> Scene:
        """In the values that a power law would have stored."""
        return self._converted(curve, Tone.perceived) if curve.table else self.stored

    def _converted(self, curve: ToneCurve, convert: Callable[[Tone, Tensor], Tensor]) -> Scene:
        tones = (replace(each.tone, curve=curve) for each in self.observations)
        pairs = zip(self.observations, tones, strict=True)
        scene = _joined([Scene.of(each, partial(convert, tone)) for each, tone in pairs])
        return replace(scene, observed=self.stored.observed, clipped=self.stored.clipped)


def lack_of_evidence(scene: Scene) -> tuple[str, str] | None:
    """Why no blur can be measured in a scene, and the remedy, if that is so."""
    if min(scene.shape) < SMALLEST_SIDE or scene.observed.sum() < SMALLEST_SIDE**2:
        return (
            f"Under {SMALLEST_SIDE} px a side is too small to find a blur in",
            "Use a larger picture or region, or give the kernel",
        )
    if scene.luma.max() == scene.luma.min():
        return (
            "It is one flat tone, with no edges to judge a blur by",
            "Check the file or the region",
        )
    # Halving the size leaves white noise with gradients of about its former variance.
    factor = max(2, min(scene.shape) // 256)
    if scene.zoomed(1 / factor).energy * factor**2 < 4 * (LEAST_CONTRAST * scene.noise) ** 2:
        return (
            "No edges stand out from the noise",
            "Choose a region with detail, or give the kernel",
        )
    return None


def _shares(observations: Sequence[Observation]) -> list[Observation]:
    """The best part of each picture that has evidence. Of very many, those with most detail."""
    pixels = max(SHARED_PIXELS // len(observations), LEAST_PIXELS)
    shares = []
    for observation in observations:
        scene = Scene.of(observation)
        if not lack_of_evidence(scene):
            box = Detail(scene).best(pixels)
            shares.append((scene.cropped(box).energy, observation.cropped(box)))
    shares.sort(key=lambda share: -share[0])
    return [each for _, each in shares[: SHARED_PIXELS // pixels]] or list(observations[:1])


def _joined(scenes: Sequence[Scene]) -> Scene:
    return scenes[0] if len(scenes) == 1 else side_by_side(scenes, GAP)
