"""Whether a scene has a sharp picture's fine detail, whatever kernel may fit its spectrum."""

import torch
from torch import Tensor

from unblur.blur.convolution import middle
from unblur.observe.scene import Scene

#: Halving a sharp photo raises its gradients' energy by less than this, in every direction. So does
#: halving it again, which is asked too, since a wide blur leaves little but grain at full size.
FIRST_GROWTH, SECOND_GROWTH = 1.65, 1.5
#: In a drawing, this share of the energy along both axes is in steps over half of the whole range.
HARD_EDGES = 0.75
#: The most pixels a side that are looked at, in the middle.
WINDOW = 2000


def is_crisp(scene: Scene) -> bool:
    """Whether its finest detail is as strong as its coarser."""
    part = scene.cropped(middle(scene.shape, WINDOW))
    whole, half, quarter = (_energies(part.zoomed(zoom)) for zoom in (1, 0.5, 0.25))
    return bool(((half < FIRST_GROWTH * whole) & (quarter < SECOND_GROWTH * half)).all())


def is_hard_edged(scene: Scene) -> bool:
    """Whether it is a drawing with edges that no blur would have left."""
    least = (scene.luma.max() - scene.luma.min()).square() / 4
    squares = (scene.luma.diff(dim=axis).square_() for axis in (0, 1))
    return all(each[each > least].sum() >= HARD_EDGES * each.sum() for each in squares)


def _energies(scene: Scene) -> Tensor:
    """Of the steps across, down and along both diagonals, without the noise."""
    luma = scene.luma
    corner, right, below = luma[:-1, :-1], luma[:-1, 1:], luma[1:, :-1]
    pairs = (right, corner), (below, corner), (luma[1:, 1:], corner), (below, right)
    return torch.stack([(a - b).square_().mean() for a, b in pairs]) - 2 * scene.noise**2
