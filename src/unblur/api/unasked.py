"""A second look at the whole frame's verdict: is only a part blurred, or each part differently?"""

from dataclasses import replace
from itertools import islice, takewhile

import numpy as np
from torch import Tensor
from torch.nn.functional import interpolate

from unblur.api.options import Options
from unblur.api.parts import PartFinder
from unblur.blur.kernels import trimmed
from unblur.blur.model import Blur
from unblur.blur.parts import Parts
from unblur.blur.pieces import bounds
from unblur.blur.tone import LINEAR
from unblur.choose.parts import (
    AUDIBLE_ECHO,
    LEAST_FOCUSED,
    LEAST_LEAD,
    LEAST_SOFT,
    SOFT_GROUND,
    SURE_ECHO,
    UNKNOWN_BLUR,
    is_convincing,
    is_flowing,
    judge_soft_ground,
)
from unblur.estimate.depth import find_depth
from unblur.estimate.echoes import WINDOW, Echoes
from unblur.estimate.flow import find_flow
from unblur.estimate.subjects import Guess, best_guess, guess_shape, loud_places
from unblur.observe.areas import Area
from unblur.observe.scenes import Scenes, box_of, lack_of_evidence

#: The most subjects that are looked at, and the most of the frame that one's box can cover.
MOST_SUBJECTS, LARGEST_SUBJECT = 4, 0.6
#: A part's blur is looked for up to this share of the frame's shorter side.
LONGEST = 1 / 5


def reconsider(scenes: Scenes, blur: Blur, options: Options) -> Blur:
    """The whole frame's `blur`, or `Parts` in its place."""
    scene = scenes.stored
    if not scenes.whole or min(scene.shape) < 2 * WINDOW or lack_of_evidence(scene):
        return blur
    finder = PartFinder(scenes.observations[0], options)
    whole = Area.of((0, 0, scene.shape[1], scene.shape[0]))
    echoes = Echoes.of(scene, finder.limit or LONGEST * min(scene.shape))
    subjects, trusted = _subjects(finder, echoes), blur.trust.status == "deblurred"
    sure = [(area, guess) for area, guess, echo in subjects if _is_sure(guess, echo)]
    if trusted and not (sure and _misfits(scenes, blur, _rest(scenes, [a for a, _ in sure]))):
        return _spare_soft_ground(finder, scenes, blur)
    lines, shares = find_flow(echoes)
    if not trusted and is_flowing(shares):
        finder.curve = finder.curve or LINEAR
        finder.add_patchwork(whole, lines, shares)
        return finder.blur(asked=False)
    for area, guess, echo in subjects:
        if _is_sure(guess, echo):
            finder.add_subject(area, guess.kernel, guess)
        else:
            finder.leave(area, UNKNOWN_BLUR, guess.kernel)
    return finder.blur(asked=False) if subjects else _spare_soft_ground(finder, scenes, blur)


def _subjects(finder: PartFinder, echoes: Echoes) -> list[tuple[Area, Guess, float]]:
    """The places that look moved, each with its line and the strength of its echo."""
    found = []
    audible = takewhile(lambda place: place[2] > AUDIBLE_ECHO, loud_places(echoes))
    for region, line, echo in islice(audible, MOST_SUBJECTS):
        area = Area.of(region)
        if area.mask.size > LARGEST_SUBJECT * echoes.shape[0] * echoes.shape[1]:
            break
        scene = finder.scenes(area).linear(finder.likely_curve)
        guess = guess_shape(scene, max(line[0], finder.longest(area)), line)
        if guess.shape.startswith("line") and guess.lead > LEAST_LEAD / 2:
            found.append((area, guess, echo))
    return found


def _is_sure(guess: Guess, echo: float) -> bool:
    return echo > SURE_ECHO and is_convincing(guess)


def _rest(scenes: Scenes, areas: list[Area]) -> Area:
    mask = np.ones(scenes.stored.shape, bool)
    for area in areas:
        mask[box_of(area.region)] = False
    return Area.of(mask if mask.any() else ~mask)


def _misfits(scenes: Scenes, blur: Blur, area: Area) -> bool:
    """Whether the frame's one kernel explains this area no better than no blur does."""
    if blur.varies:
        return False
    scene = Scenes([area.alone(scenes.observations[0])]).linear(blur.curve or LINEAR)
    return best_guess(scene, [trimmed(scene.luma.new_tensor(blur.kernel))]).lead < LEAST_LEAD / 2


def _spare_soft_ground(finder: PartFinder, scenes: Scenes, blur: Blur) -> Blur:
    """A sharp subject on a soft ground was meant so. It stays, with the box that would undo it."""
    depth = find_depth(scenes.stored, scenes.observations[0].values)
    if depth.share_of(depth.focused) < LEAST_FOCUSED or depth.share_of(depth.soft) < LEAST_SOFT:
        return blur

    def pixels(cells: Tensor) -> Tensor:
        return interpolate((cells >= cells.max() / 2).to(cells)[None, None], scenes.stored.shape)

    focused, soft = (
        pixels(each)[0, 0].numpy(force=True) > 0 for each in (depth.focused, depth.soft)
    )
    if blur.trust.status == "deblurred" and not _misfits(scenes, blur, Area.of(focused)):
        return blur
    finder.leave(Area.of(bounds(soft)), SOFT_GROUND)
    trust = judge_soft_ground(blur.trust, finder.left[0].box)
    parts: Parts = finder.blur(asked=False)
    return replace(parts, trust=trust)
