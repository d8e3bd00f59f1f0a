"""Which pixels belong to a blurred subject, given its kernel.

The picture is split into a blurred layer and a sharp one. Their local energies give each pixel's
odds, and the outline is the cut that best agrees with them while it runs along the subject's edges.
"""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from unblur.blur.convolution import Convolution
from unblur.blur.differences import gradient, gradient_adjoint, spread, squared_length
from unblur.blur.kernels import axes, odd, on_canvas, rescaled
from unblur.observe.observation import Observation
from unblur.observe.scene import Scene
from unblur.restore.layers import separate, tone_slope

#: It is found at a scale with at most this many pixels, and a blur of at most this deviation.
MOST_PIXELS, WIDEST = 200_000, 8
STEPS = 18
#: The log odds of being blurred are these weights on the logarithms of five local amplitudes, and
#: `BIAS`: gradients of the sharp layer, the blurred one and the picture; the picture's finest
#: detail, and what the kernel leaves of that. Each is raised by its floor. From a logistic
#: regression on simulated photos.
WEIGHTS, FLOORS = (-1.65, 0.27, 1.1, -1.56, 1.22), (0.002, 0.002, 0.002, 0.001, 0.0005)
BIAS, SUREST = -1.93, 2
#: Noise looks sharp. So the odds are raised until this share of the area has at least these:
#: each share in turn, until one leaves a subject.
SHARES, LEAST_ODDS = (0.08, 0.3), 1.0
#: With less than this share of sharp pixels there is no ground: a plate on its car, say.
LEAST_GROUND = 0.06
#: A plain ground looks the same blurred or not. The odds count half at this gradient.
FLAT = 0.008
#: The log odds against a pixel outside the area, and the weight on those of its colour.
OUTSIDE, COLOUR = 2, 0.4
COLOUR_LEVELS = 8
#: The cost of a pixel of outline, and its share that is left along a strong edge.
LENGTH, ALONG_EDGE = 30, 0.05
#: An edge is strong where it is this much steeper than its surroundings.
FAINTEST_EDGE = 0.02
#: The cut is found from about this side up, in this many steps at each scale.
COARSEST, CUT_STEPS = 48, 60
#: The outline is unsure by this many pixels.
SOFTNESS = 1.2


def find_cover(part: Observation, kernel: Tensor, area: Tensor) -> Tensor:
    """From 0 to 1, at the part's scale or a smaller one. `area` is where the subject should be."""
    zoom = min(1, (MOST_PIXELS / area.numel()) ** 0.5, WIDEST / (axes(kernel)[0] + 1e-6))
    zoom = min(1, max(zoom, COARSEST / min(area.shape)))
    if zoom < 1:
        side = max(kernel.shape)
        kernel = rescaled(on_canvas(kernel, (side, side)), zoom, odd(side * zoom + 2))
        part, area = _zoomed(part, zoom), _shrunk(area[None], zoom)[0]
    layers = separate(part, kernel, None, Scene.of(part).noise, STEPS)
    moving, still = map(layers.convolution.crop, (layers.moving, layers.still))
    slope = tone_slope(part.light, part.tone.curve.gamma)
    edges, luma = _steepness(moving) / slope, part.values.mean(0)
    fine, convolution = luma - spread(luma, 1), Convolution(kernel, part.shape)
    amplitudes = [_steepness(still) / slope, edges, _steepness(part.values), fine.abs()]
    amplitudes.append(convolution(convolution.extend(fine)).abs())
    logs = (spread(torch.stack(amplitudes), 1.5) + luma.new_tensor(FLOORS)[:, None, None]).log()
    odds = torch.tensordot(luma.new_tensor(WEIGHTS), logs, 1) + BIAS
    edges = spread(edges, 0.7)
    strong = edges / (FAINTEST_EDGE + spread(edges, 6))
    price = LENGTH * (ALONG_EDGE + (1 - ALONG_EDGE) / (1 + strong**4))
    textured = 1 - FLAT / (FLAT + spread(amplitudes[2], 1.5))
    for typical in spread(odds, 6)[area >= area.max() / 2].quantile(1 - luma.new_tensor(SHARES)):
        raised = (odds + (LEAST_ODDS - typical).clamp_min(0)).clamp(-SUREST, SUREST)
        if (spread(raised, 3) < 0).to(odds).mean() < LEAST_GROUND:
            return odds.new_ones(1, 1)
        raised = raised * textured - OUTSIDE * (1 - area)
        inside = cut(raised, price)[0] > 0.5
        raised += COLOUR * _colour_odds(part.tone.stored(moving + still), inside)
        cover = (cut(raised, price)[0] > 0.5).to(odds)
        if (cover * area).sum() > SHARES[0] / 2 * area.sum():
            return spread(cover, SOFTNESS)
    return area  # the kernel fits nowhere, but a user who tries it must see what it does


def cut(odds: Tensor, price: Tensor) -> tuple[Tensor, Tensor]:
    """The map from 0 to 1 that minimises ``sum(price * |gradient(map)| - odds * map)``; its dual.

    By the primal-dual steps of Chambolle and Pock (2011), from coarse to fine. Cut at any level, it
    is the best outline (Chan, Esedoglu and Nikolova, 2006).
    """
    if min(odds.shape) > COARSEST:
        coarse, dual = cut(*_shrunk(torch.stack([2 * odds, price]), 0.5))
        both = interpolate(torch.cat([coarse[None], dual])[None], odds.shape, mode="bilinear")[0]
        cover, dual, steps = both[0], both[1:], CUT_STEPS
    else:
        cover, dual, steps = (
            torch.full_like(odds, 0.5),
            odds.new_zeros(2, *odds.shape),
            3 * CUT_STEPS,
        )
    scale, ahead = float(price.mean()), cover
    for _ in range(steps):
        dual.add_(gradient(ahead), alpha=scale / 2)
        dual[0, :, -1] = dual[1, -1] = 0  # the grid does not wrap round
        dual *= squared_length(dual).add_(1e-12).rsqrt_().mul_(price).clamp_max_(1)
        moved = cover.add(odds - gradient_adjoint(dual), alpha=1 / 4 / scale).clamp_(0, 1)
        cover, ahead = moved, 2 * moved - cover
    return cover, dual


def _colour_odds(colours: Tensor, inside: Tensor) -> Tensor:
    """How much commoner each pixel's colour is inside than outside, as in GrabCut."""
    levels = (colours[:3] * COLOUR_LEVELS).long().clamp_(0, COLOUR_LEVELS - 1)
    bins = sum((plane * COLOUR_LEVELS**at for at, plane in enumerate(levels[1:], 1)), levels[0])
    within, without = (
        bins[side].bincount(minlength=COLOUR_LEVELS**3) / side.sum().clamp_min(1) + 1e-3
        for side in (inside, ~inside)
    )
    return (within / without).log().clamp(-3, 3)[bins]


def _steepness(planes: Tensor) -> Tensor:
    return squared_length(torch.stack(torch.gradient(planes, dim=(1, 2)))).mean(0).sqrt()


def _shrunk(planes: Tensor, zoom: float) -> Tensor:
    shape = [round(side * zoom) for side in planes.shape[1:]]
    return interpolate(planes[None], shape, mode="bilinear", antialias=True)[0]


def _zoomed(part: Observation, zoom: float) -> Observation:
    values = part.tone.stored(_shrunk(part.light, zoom))
    observed, clipped = (_shrunk(each.to(values), zoom) for each in (part.observed, part.clipped))
    return Observation(values, observed > 0.9, clipped > 0.3, part.tone, part.noise)
