"""Whether a scene has a sharp picture's fine detail, whatever kernel may fit its spectrum."""

from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from unblur.blur.convolution import middle
from unblur.observe.scene import Scene

#: Halving a sharp photo raises its gradients' energy by less than this, in every direction. So does
#: halving it again, which is asked too, since a wide blur leaves little but grain at full size.
FIRST_GROWTH, SECOND_GROWTH = 1.65, 1.5
#: Halving raises the energy of a sharp step by this, and that of any softer edge by more.
STEP_GROWTH = 2
#: A portrait is sharp only in places, and a lens's softness goes only at half size. There, this
#: share of the cells of this side have up to this many times that growth. Cells with lights, or
#: with under this share of the mean energy, do not count.
SOME, CELL, NEARLY, FLAT = 0.1, 64, 1.5, 0.2
#: In a scene this dark, with this share of its detail round lights, thin streaks pass for edges.
DARK, LIGHTS = 0.3, 0.3
#: In a drawing, this share of the energy along both axes is in steps over half of the whole range.
HARD_EDGES = 0.75
#: The most pixels a side that are looked at, in the middle.
WINDOW = 2000


@dataclass(frozen=True)
class Sharpness:
    """How the strength of a scene's detail changes with its size.

    Attributes
    ----------
    crisp, in_places
        The finest detail is as strong as the coarser: all over, or nearly so in places.
    stepped
        At half size, the edges in every direction are as abrupt as steps.
    night
        It is dark, with much of its detail round lights.
    """

    crisp: bool
    in_places: bool
    stepped: bool
    night: bool

    @staticmethod
    def of(scene: Scene) -> "Sharpness":
        part = scene.cropped(middle(scene.shape, WINDOW))
        sizes = [*accumulate([0.5] * 3, Scene.zoomed, initial=part)]
        grid = max(part.shape[0] // CELL, 1), max(part.shape[1] // CELL, 1)
        whole = _energies(part, (1, 1))[:, 0]
        coarser = torch.stack([_energies(each, grid) for each in sizes[1:]])
        unlit = adaptive_avg_pool2d(part.clipped[None], grid).flatten() == 0
        detail = coarser[1].mean(0)
        cells = _growth(coarser)[unlit & (detail > FLAT * detail.mean())]
        half, quarter = coarser[:2].mean(-1)
        crisp = bool(_growth(torch.stack([whole, half, quarter])) < 1)
        places = (cells < NEARLY).sum() > SOME * len(cells)
        night = sizes[-1].luma.median() < DARK and detail[~unlit].sum() > LIGHTS * detail.sum()
        stepped = bool((quarter < STEP_GROWTH * half).all())
        return Sharpness(crisp, crisp or bool(places and not night), stepped, bool(night))


def is_hard_edged(scene: Scene) -> bool:
    """Whether it is a drawing with edges that no blur would have left."""
    least = (scene.luma.max() - scene.luma.min()).square() / 4
    squares = (scene.luma.diff(dim=axis).square_() for axis in (0, 1))
    return all(each[each > least].sum() >= HARD_EDGES * each.sum() for each in squares)


def _energies(scene: Scene, grid: tuple[int, int]) -> Tensor:
    """(4, cells): of the steps across, down and along both diagonals, without the noise."""
    luma = scene.luma
    corner, right, below = luma[:-1, :-1], luma[:-1, 1:], luma[1:, :-1]
    pairs = (right, corner), (below, corner), (luma[1:, 1:], corner), (below, right)
    cells = [adaptive_avg_pool2d((a - b).square_()[None], grid).flatten() for a, b in pairs]
    return torch.stack(cells) - 2 * scene.noise**2


def _growth(energies: Tensor) -> Tensor:
    """From (3 sizes, 4 directions, ...): the most that a halving adds, over what it may."""
    whole, half, quarter = energies.clamp_min(1e-30)
    return (half / whole / FIRST_GROWTH).maximum(quarter / half / SECOND_GROWTH).amax(0)
