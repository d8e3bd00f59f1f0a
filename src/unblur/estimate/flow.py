"""A straight motion for each place in the frame: shake with parallax, or people moving in it."""

import torch
from torch import Tensor

from unblur.blur.differences import spread
from unblur.estimate.echoes import SHORTEST, Echoes, line_of

#: A motion is heard from its near neighbours and its far ones, over this many cells.
NEAR, FAR = 1.5, 5
#: An echo this strong is as likely as no blur, and each further step makes it e times likelier.
EVEN, STEP = 1.3, 0.4
#: The echo that a motion twice as long must have more, as there are more such to choose from.
PRICE = 0.4
#: The width of a sharp stroke gives an echo too. Each pixel under this length has this price.
STROKES, STROKE_PRICE = 9, 0.3
#: Only so many motions in a cell, and in the frame, have a share.
PER_CELL, PER_FRAME = 6, 200


def typed_line(length: float, angle: float) -> str:
    """As ``kernel=`` takes it."""
    return f"line:{round(length, 1):g}@{round(angle, 1) + 0:g}"


def find_flow(echoes: Echoes) -> tuple[tuple[str, ...], Tensor]:
    """Lines as they are typed, and the (lines, rows, columns) chance of each."""
    heard = (spread(echoes.strength, NEAR) + spread(echoes.strength, FAR)) / 2
    heard -= heard[echoes.crosswise()].clamp_min(0)
    lengths = echoes.lags.norm(dim=1)[:, None, None]
    heard -= PRICE * (lengths / SHORTEST).log2() + STROKE_PRICE * (STROKES - lengths).clamp_min(0)
    loudest, which = heard.topk(PER_CELL, 0)
    chances = (torch.cat([loudest, torch.full_like(loudest[:1], EVEN)]) / STEP).softmax(0)
    shares = torch.zeros_like(heard).scatter_(0, which, chances[:-1])
    kept = shares.square().sum((1, 2)).topk(min(PER_FRAME, len(shares))).indices
    lags = echoes.lags[kept].tolist()
    return tuple(typed_line(*line_of(*lag)) for lag in lags), shares[kept]
