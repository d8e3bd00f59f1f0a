"""Subjects with a blur of their own: where they are, their disc or line, and their cutouts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.channels import stack_kernels
from unblur.blur.convolution import plane_shape
from unblur.blur.differences import gradient, spread
from unblur.blur.kernels import shifted, trimmed
from unblur.blur.pieces import Cutout, Mask, to_bytes
from unblur.blur.tiles import overlap_for
from unblur.blur.typed import typed_kernel
from unblur.estimate.echoes import Echoes
from unblur.estimate.flow import typed_line
from unblur.estimate.outline import find_cover
from unblur.observe.areas import Area, stretched
from unblur.observe.observation import Observation
from unblur.observe.region import Detail
from unblur.observe.scene import Scene
from unblur.observe.spectrum import Spectrum

#: A subject's echo is heard over this many cells.
REACH = 1.5
#: Its area holds the cells with this share of its loudest echo, and this many cells round them.
AUDIBLE, MARGIN = 0.3, 1
#: Those with this share of it lie well inside the subject.
CORE = 0.65
#: The rim of an area that was found is unsure by this share of its side.
VAGUENESS = 0.1
#: Discs are tried from this diameter up, in these steps.
SMALLEST_DISC, DISC_STEP = 3.0, 1.09
#: In pixels. The strokes of sharp letters pass for a smaller disc.
LEAST_SIZE = 4.2
#: Lines shorter than any echo that can be heard, and the degrees between those that are tried.
SHORT_LINES, TURN = (4.5, 5.5), 20
#: The diameters that are a line's rivals, over its length.
RIVAL_DISCS = 0.88, 0.94, 1.0, 1.06
#: The shares of its size by which a shape's end or edge is moved, to find a better one nearby.
NUDGES = np.linspace(-0.04, 0.04, 5)
#: A spectrum is measured on about this many pixels, unless its kernel needs more.
SPECTRUM_PIXELS = 160_000


@dataclass(frozen=True)
class Guess:
    """A kernel for a part, and how well it explains that part's spectrum.

    Attributes
    ----------
    shape
        As it is typed, if it is a disc or a line.
    lead, error
        How much lower `Fit.cost` is than with no blur, and `Fit.error`.
    """

    kernel: Tensor
    shape: str
    lead: float
    error: float

    @property
    def is_disc(self) -> bool:
        """Whether it is a defocus."""
        return self.shape.startswith("disc")

    @property
    def size(self) -> float:
        """A shape's length or diameter in pixels, or else the kernel's side."""
        typed = self.shape.partition(":")[2].partition("@")[0]
        return float(typed) if typed else max(self.kernel.shape)


def best_guess(scene: Scene, kernels: Sequence[str | Tensor]) -> Guess:
    """Of these kernels or typed shapes, the one that explains a scene in light best."""
    drawn = [scene.luma.new_tensor(typed_kernel(k)) if isinstance(k, str) else k for k in kernels]
    stack = stack_kernels(drawn)
    window = Detail(scene).window(max(plane_shape(stack)), SPECTRUM_PIXELS)
    spectrum = Spectrum(scene.cropped(window), plane_shape(stack))
    fit = spectrum.fit(stack)
    at = int(fit.cost.argmin())
    shape = typed if isinstance(typed := kernels[at], str) else ""
    lead = float(spectrum.unblurred.cost[0] - fit.cost[at])
    return Guess(trimmed(drawn[at]), shape, lead, float(fit.error[at]))


def guess_shape(scene: Scene, longest: float, line: tuple[float, float]) -> Guess:
    """The best disc or line for a scene in light, whose loudest echo is that of `line`."""
    widest = max(min(longest, min(scene.shape) / 3), SMALLEST_DISC * DISC_STEP)
    diameters = np.exp(np.arange(*np.log([SMALLEST_DISC, widest, DISC_STEP])))
    shapes = [typed_line(*line), *(f"disc:{each:.1f}" for each in diameters)]
    shapes += [typed_line(each, turn) for each in SHORT_LINES for turn in range(-80, 90, TURN)]
    guess = best_guess(scene, shapes)
    return guess if guess.size > LEAST_SIZE else best_guess(scene, shapes[:1])


def line_or_disc(scene: Scene, line: tuple[float, float]) -> Guess:
    """What made this echo: a disc has one at its diameter too."""
    discs = (f"disc:{line[0] * share:.1f}" for share in RIVAL_DISCS)
    return best_guess(scene, [typed_line(*line), *discs])


def repetition(scene: Scene, line: tuple[float, float]) -> float:
    """The correlation of the gradients two lags apart: near 1 in a pattern, and 0 in a blur."""
    length, turn = 2 * (line[0] - 1), np.radians(line[1])
    down, across = round(-length * np.sin(turn)), round(length * np.cos(turn))
    seen = scene.observed[1:, 1:]
    slopes = gradient(spread(scene.luma, 1))[:, :-1, :-1] * seen
    if abs(down) + 1 >= seen.shape[0] or abs(across) + 1 >= seen.shape[1]:
        return 0
    correlations = []
    for more, further in product((-1, 0, 1), repeat=2):
        moved, both = (shifted(each, down + more, across + further) for each in (slopes, seen))
        norms = (slopes * both).norm() * (moved * seen).norm()
        correlations.append((slopes * moved).sum() / (norms + 1e-20))
    return float(torch.stack(correlations).max())


def refine_shape(scene: Scene, guess: Guess) -> Guess:
    """The best shape near this one."""
    sizes = guess.size * (1 + NUDGES)
    if guess.is_disc:
        return best_guess(scene, [f"disc:{each:.1f}" for each in sizes])
    turns = float(guess.shape.partition("@")[2]) + np.degrees(NUDGES)
    return best_guess(scene, [typed_line(size, turn) for size in sizes for turn in turns])


@dataclass(frozen=True)
class Place:
    """Where one line's echo was heard: `core` holds its loudest windows, `area` its subject."""

    core: Area
    area: Area
    line: tuple[float, float]
    echo: float
    smoothness: float
    crosswise: float


def loud_places(echoes: Echoes) -> Iterator[Place]:
    """Without end, the loudest first."""
    strength = echoes.strength.clone()

    def pixels(cells: Mask) -> Area:
        return Area.of(stretched(cells, echoes.shape))

    while True:
        # Silence beyond the frame, or a corner's few windows would count for too much.
        heard = spread(pad(strength, [3] * 4), REACH)[:, 3:-3, 3:-3]
        lag, row, column = map(int, np.unravel_index(int(heard.argmax()), heard.shape))
        loudest = float(heard[lag, row, column])
        near = spread(strength[lag], REACH * 2 / 3).numpy(force=True)
        near[row, column] = max(near[row, column], loudest)
        labels, _ = ndimage.label(near >= AUDIBLE * loudest, np.ones((3, 3)))
        cells = labels == labels[row, column]
        line = echoes.line(strength[:, torch.tensor(cells)].mean(1))
        around = ndimage.binary_dilation(_filled(cells), np.ones((3, 3)), MARGIN)
        strength[:, torch.tensor(around)] = 0
        core = cells & (near >= CORE * loudest)
        smoothness = float(echoes.smoothness[lag, torch.tensor(core)].mean())
        crosswise = float(heard[echoes.crosswise(slice(lag, lag + 1)), row, column])
        yield Place(pixels(core), pixels(around), line, loudest, smoothness, crosswise)


def _filled(cells: Mask) -> Mask:
    """With all between two cells of a row or column: a subject's plain parts have no echo."""
    for axis in (0, 1, 0):
        after = np.flip(np.logical_or.accumulate(np.flip(cells, axis), axis), axis)
        cells = np.logical_or.accumulate(cells, axis) & after
    return cells


def cut_out(
    observation: Observation, area: Area, kernel: Tensor, shape: str = "", vague: bool = False
) -> Cutout:
    """The subject that has this kernel. It is less likely near the rim of a `vague` area."""
    box, mask = area.surroundings(overlap_for(max(kernel.shape)), observation.shape)
    part = observation.cropped(box)
    likely = part.values.new_tensor(mask)
    if vague:
        likely = (spread(likely, VAGUENESS * mask.sum() ** 0.5) * 2 - 1).clamp(0, 1)
    cover = find_cover(part, kernel, likely)
    corner = box[0].start, box[1].start
    return Cutout(corner, mask, kernel.numpy(force=True), to_bytes(cover), shape)


def core_of(observation: Observation, cutout: Cutout) -> Observation:
    """The pixels that saw hardly anything but the subject; if few did, all of its area."""
    core = (cutout.smear() > 0.8).numpy() & cutout.area
    enough = core.sum() > max(cutout.area.sum() / 8, 32**2)
    return Area.of(core if enough else cutout.area).alone(observation.cropped(cutout.box))
