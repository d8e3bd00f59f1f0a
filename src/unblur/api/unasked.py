"""A second look at the whole frame's verdict: is only a part blurred, or each part differently?"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice, takewhile

import numpy as np
from torch import Tensor

from unblur.api.methods import TABLE
from unblur.api.options import Options
from unblur.api.parts import PartFinder
from unblur.blur.convolution import Shape, middle
from unblur.blur.kernels import trimmed
from unblur.blur.model import Blur, Trust
from unblur.blur.parts import Parts
from unblur.blur.tone import LINEAR
from unblur.choose.parts import (
    DOUBTFUL,
    FAINT_ECHO,
    SOFT_GROUND,
    SURE_ECHO,
    UNSURE_BLUR,
    has_soft_ground,
    holds_all_over,
    is_defocus,
    is_flowing,
    is_pattern,
    is_round,
    is_sharp_ground,
    is_uneven,
    judge_drift,
    judge_soft_ground,
    looks_moved,
    may_drift,
    misfits,
    missed_focus,
    stands_out,
    surely_moved,
)
from unblur.estimate.candidate import Candidate
from unblur.estimate.depth import find_depth
from unblur.estimate.drift import check_cells
from unblur.estimate.echoes import WINDOW, Echoes
from unblur.estimate.evidence import BEYOND_DOUBT, Evidence, score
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


def reconsider(scenes: Scenes, blur: Blur, options: Options, best: Candidate) -> Blur:
    """The whole frame's `blur`, corrected for its parts, or `Parts` in its place.

    `best` is the whole frame's best candidate, whether or not it was believed.
    """
    scene = scenes.stored
    if not scenes.whole or min(scene.shape) < 2 * WINDOW or lack_of_evidence(scene):
        return blur
    if blur.trust.status != "deblurred":
        return _find_parts(scenes, blur.trust, options, best.blur) or blur
    if best.score < BEYOND_DOUBT:  # only a blur that holds all over the frame scores so well
        return blur
    if best.score > DOUBTFUL and _has_depth(scenes, blur):
        doubt = replace(blur.trust, status="uncertain")
        return _find_parts(scenes, doubt, options, blur) or blur
    cells = check_cells(scenes.linear(blur.curve or LINEAR), blur)
    parts = None if holds_all_over(cells) else _find_parts(scenes, blur.trust, options, blur)
    if parts and (parts.trust.status == "deblurred" or best.score > DOUBTFUL):
        return parts
    if not (may_drift(cells) and TABLE[options.method_name].search.rivals):
        return blur
    fits = Evidence(scenes.linear(blur.curve or LINEAR)).fits(cells.drift)
    if score(cells.drift, fits, free=True) < best.score:
        return replace(cells.drift, trust=judge_drift(blur.trust))
    return blur


def _has_depth(scenes: Scenes, blur: Blur) -> bool:
    """Whether the frame is out of focus by differing amounts, which no one kernel can undo."""
    depth = find_depth(scenes.linear(blur.curve or LINEAR), scenes.observations[0].values)
    return is_uneven(depth) if missed_focus(depth) else has_soft_ground(depth) and is_defocus(depth)


def _find_parts(scenes: Scenes, whole: Trust, options: Options, rival: Blur) -> Parts | None:
    """Subjects, a map of lines or a map of discs, if they explain more than the `rival` does."""
    finder, shape = PartFinder(scenes.observations[0], options), scenes.stored.shape
    scene = scenes.linear(finder.likely_curve)
    depth = cache(lambda: find_depth(scene, finder.observation.values))
    echoes = Echoes.of(scene, finder.limit or LONGEST * min(shape))
    # Discs echo too, so nothing that is fainter than one is believed.
    lines = [*takewhile(lambda each: not is_round(*each), _listen(finder, echoes))]
    largest = LARGEST_SUBJECT * math.prod(shape)
    subjects = [each for each in lines if each[0].area.mask.sum() < largest and looks_moved(*each)]
    ground = np.ones(shape, bool)
    for place, guess in subjects:
        ground[box_of(place.area.region)] &= ~(place.area.mask & surely_moved(place, guess))
    apart = 1 - LARGEST_SUBJECT < ground.mean() < 1
    spared = apart and misfits(_guess_in(finder, rival, Area.of(ground)))

    if whole.status == "deblurred" and not spared:
        sharp = has_soft_ground(depth()) and _area_of(depth().focused, shape)
        if not (sharp and misfits(_guess_in(finder, rival, sharp))):
            return None
    frame = Area.of((0, 0, shape[1], shape[0]))
    # One subject's echo carries far, so a map takes several places, or one that fills the frame.
    widespread = sum(place.echo > SURE_ECHO for place, _ in lines) > 1 or any(
        place.area.mask.sum() >= largest for place, _ in lines
    )
    if widespread and not (apart and is_sharp_ground(depth(), ground)):
        shapes, chances = find_flow(echoes)
        if is_flowing(chances):
            finder.add_flow(frame, shapes, chances, depth())
            return finder.blur(asked=False)
    for place, guess in subjects:
        sure = apart and surely_moved(place, guess)
        if sure and (spared or stands_out(guess, _guess_in(finder, rival, place.core))):
            finder.add_subject(place.area, guess.kernel, guess, vague=True)
        else:
            finder.leave(place.area, UNSURE_BLUR, guess.kernel)
    if subjects:
        return finder.blur(asked=False)
    if missed_focus(depth()):
        finder.add_depth(frame, depth())
        return finder.blur(asked=False)
    if has_soft_ground(depth()) and (is_defocus(depth()) or whole.status == "sharp"):
        soft = Area.of(_area_of(depth().soft, shape).region)
        finder.leave(soft, SOFT_GROUND)
        return replace(finder.blur(asked=False), trust=judge_soft_ground(whole, soft.region))
    return None


def _listen(finder: PartFinder, echoes: Echoes) -> Iterator[tuple[Place, Guess]]:
    """The places with an echo, the loudest first, each with the shape that made it.

    A small subject is heard in few windows, so the loudest place is tried however faint it is.
    """
    places = islice(loud_places(echoes), MOST_PLACES)
    for place in chain([next(places)], takewhile(lambda each: each.echo > FAINT_ECHO, places)):
        scene = _sample(finder, place.core).linear(finder.likely_curve)
        if not is_pattern(place, repetition(scene, place.line)):
            yield place, line_or_disc(scene, place.line)


def _sample(finder: PartFinder, area: Area) -> Scenes:
    """Of a large area, its middle is enough."""
    part = area.alone(finder.observation)
    return Scenes([part.cropped(middle(part.shape, SAMPLE_SIDE))])


def _guess_in(finder: PartFinder, blur: Blur, area: Area) -> Guess:
    """How well a blur of the whole frame explains these pixels."""
    scene = _sample(finder, area).linear(blur.curve or finder.likely_curve)
    kernel = scene.luma.new_tensor(blur.kernel_in(box_of(area.region)))
    return best_guess(scene, [trimmed(kernel)])


def _area_of(chances: Tensor, shape: Shape) -> Area:
    return Area.of(stretched((chances >= chances.max() / 2).numpy(force=True), shape))
