"""A second look at the whole frame's verdict: is only a part blurred, or each part differently?"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice, takewhile

import numpy as np
from torch import Tensor

from unblur.api.options import Options
from unblur.api.parts import PartFinder
from unblur.blur.convolution import middle
from unblur.blur.kernels import trimmed
from unblur.blur.model import Blur
from unblur.blur.pieces import Mask, bounds
from unblur.blur.tone import LINEAR
from unblur.choose.parts import (
    FAINT_ECHO,
    SOFT_GROUND,
    SURE_ECHO,
    UNSURE_BLUR,
    has_soft_ground,
    is_flowing,
    is_pattern,
    is_round,
    is_sharp_ground,
    judge_soft_ground,
    looks_moved,
    misfits,
    surely_moved,
)
from unblur.choose.verdict import NO_BLUR
from unblur.estimate.depth import Depth, find_depth
from unblur.estimate.echoes import WINDOW, Echoes
from unblur.estimate.flow import find_flow
from unblur.estimate.subjects import Guess, Place, best_guess, line_or_disc, loud_places, repetition
from unblur.observe.areas import Area, stretched
from unblur.observe.scenes import Scenes, box_of, lack_of_evidence

#: The most places that are looked at, and the most of the frame that a subject's area can cover.
MOST_PLACES, LARGEST_SUBJECT = 4, 0.75
#: A part's blur is looked for up to this share of the frame's shorter side.
LONGEST = 1 / 5
#: The most pixels a side that a guess at an area's blur is tested on.
SAMPLE_SIDE = 1500


def reconsider(scenes: Scenes, blur: Blur, options: Options, score: float = math.inf) -> Blur:
    """The whole frame's `blur`, or `Parts` in its place. `score` is its best candidate's."""
    scene = scenes.stored
    if not scenes.whole or min(scene.shape) < 2 * WINDOW or lack_of_evidence(scene):
        return blur
    finder = PartFinder(scenes.observations[0], options)
    depth = cache(lambda: find_depth(scene, finder.observation.values))
    longest = finder.limit or LONGEST * min(scene.shape)
    echoes = Echoes.of(scenes.linear(finder.likely_curve), longest)
    # Discs echo too, so nothing that is fainter than one is believed.
    lines = [*takewhile(lambda each: not is_round(*each), _listen(finder, echoes))]
    largest = LARGEST_SUBJECT * scene.luma.numel()
    subjects = [each for each in lines if each[0].area.mask.sum() < largest and looks_moved(*each)]
    ground = np.ones(scene.shape, bool)
    for place, guess in subjects:
        ground[box_of(place.area.region)] &= ~(place.area.mask & surely_moved(place, guess))
    apart = 1 - LARGEST_SUBJECT < ground.mean() < 1

    if blur.trust.status == "deblurred":
        only_a_subjects = apart and _misfits(finder, blur, ground)
        if not (only_a_subjects or _is_the_soft_grounds(finder, depth(), blur)):
            return blur
    # One subject's echo carries far, so a map takes several places, or one that fills the frame.
    widespread = sum(place.echo > SURE_ECHO for place, _ in lines) > 1 or any(
        place.area.mask.sum() >= largest for place, _ in lines
    )
    if widespread and not (apart and is_sharp_ground(depth(), ground)):
        shapes, chances = find_flow(echoes)
        if is_flowing(chances):
            finder.add_flow(Area.of(np.ones_like(ground)), shapes, chances, depth())
            return finder.blur(asked=False)
    # On a frame that may be shaken all over, a pattern passes for a subject.
    steady = not NO_BLUR <= score < -NO_BLUR
    for place, guess in subjects:
        if steady and apart and surely_moved(place, guess):
            finder.add_subject(place.area, guess.kernel, guess, vague=True)
        else:
            finder.leave(place.area, UNSURE_BLUR, guess.kernel)
    return finder.blur(asked=False) if subjects else _spare_soft_ground(finder, depth(), blur)


def _listen(finder: PartFinder, echoes: Echoes) -> Iterator[tuple[Place, Guess]]:
    """The places with an echo, the loudest first, each with the shape that made it."""
    audible = takewhile(lambda place: place.echo > FAINT_ECHO, loud_places(echoes))
    for place in islice(audible, MOST_PLACES):
        scene = _sample(finder, place.core).linear(finder.likely_curve)
        if not is_pattern(place, repetition(scene, place.line)):
            yield place, line_or_disc(scene, place.line)


def _sample(finder: PartFinder, area: Area) -> Scenes:
    """Of a large area, its middle is enough."""
    part = area.alone(finder.observation)
    return Scenes([part.cropped(middle(part.shape, SAMPLE_SIDE))])


def _misfits(finder: PartFinder, blur: Blur, mask: Mask) -> bool:
    """Whether the frame's one kernel is not the blur of these pixels."""
    if blur.varies:
        return False
    scene = _sample(finder, Area.of(mask)).linear(blur.curve or LINEAR)
    return misfits(best_guess(scene, [trimmed(scene.luma.new_tensor(blur.kernel))]))


def _is_the_soft_grounds(finder: PartFinder, depth: Depth, blur: Blur) -> bool:
    """Whether the frame's one kernel was found behind a subject that is in focus."""
    return has_soft_ground(depth) and _misfits(finder, blur, _pixels(finder, depth.focused))


def _spare_soft_ground(finder: PartFinder, depth: Depth, blur: Blur) -> Blur:
    """A sharp subject on a soft ground was meant so. It stays, with the box that would undo it."""
    if not has_soft_ground(depth):
        return blur
    soft = bounds(_pixels(finder, depth.soft))
    finder.leave(Area.of(soft), SOFT_GROUND)
    return replace(finder.blur(asked=False), trust=judge_soft_ground(blur.trust, soft))


def _pixels(finder: PartFinder, chances: Tensor) -> Mask:
    return stretched((chances >= chances.max() / 2).numpy(force=True), finder.observation.shape)
