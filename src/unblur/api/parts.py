"""The blurs of the parts that `only` names: discs and lines first, then any kernel, then a map."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_erosion
from torch import Tensor
from torch.nn.functional import interpolate

from unblur.api.methods import TABLE
from unblur.api.options import Options
from unblur.blur.channels import ByChannel
from unblur.blur.kernels import trimmed
from unblur.blur.model import Blur
from unblur.blur.parts import DOT, Parts
from unblur.blur.pieces import LEAST_SHARE, Cutout, Mask, Patchwork, Piece, to_bytes
from unblur.blur.tone import DISPLAY, LINEAR, ToneCurve
from unblur.blur.uniform import Uniform
from unblur.choose.parts import (
    FAINT_ECHO,
    LEAST_SOFT,
    MOST_VARIATION,
    SHARP_PART,
    UNKNOWN_BLUR,
    is_convincing,
    is_soft,
    judge_parts,
    looks_moved,
)
from unblur.choose.verdict import choose
from unblur.errors import InputError
from unblur.estimate.depth import Depth, find_depth
from unblur.estimate.echoes import Echoes
from unblur.estimate.flow import find_flow
from unblur.estimate.plan import LONGEST_BLUR, propose
from unblur.estimate.search import SearchEffort
from unblur.estimate.subjects import (
    Guess,
    best_guess,
    core_of,
    cut_out,
    guess_shape,
    line_or_disc,
    loud_places,
    refine_shape,
)
from unblur.estimate.tone import expected_curve, fit_curve, fixed_curve
from unblur.observe.areas import Area, stretched
from unblur.observe.observation import Observation
from unblur.observe.scenes import SMALLEST_SIDE, Scenes, box_of, lack_of_evidence
from unblur.progress import Reporter
from unblur.result import Part

#: A smaller part would fit some disc or line by chance. In pixels: its area, and its sides.
LEAST_PIXELS, LEAST_SIDE = 1500, 16
#: A cell is searched if it is crisp by at most this chance, and so are this many cells round it.
MOST_CRISP, RIM = 0.01, 1


class PartFinder:
    """Gathers one picture's pieces, under one tone curve: the caller's, or the first subject's."""

    def __init__(self, observation: Observation, options: Options) -> None:
        self.observation, self.limit = observation, options.kernel_size
        self.curve = options.curve or fixed_curve(observation.recording)
        self.pieces: list[Piece] = []
        self.left: list[Part] = []

    @property
    def likely_curve(self) -> ToneCurve:
        """The curve, or until it is known, a camera's. Light is not stored in 8 bits as it is."""
        usual = DISPLAY if self.observation.compression.step else LINEAR
        return self.curve or expected_curve(self.observation) or usual

    def longest(self, area: Area) -> int:
        """The extent to search up to in an area."""
        _, _, width, height = area.region
        return self.limit or max(3, min(width, height, max(width, height) // 4, LONGEST_BLUR))

    def scenes(self, area: Area) -> Scenes:
        """Of an area alone."""
        return Scenes([area.alone(self.observation)])

    def add_subject(
        self,
        area: Area,
        kernel: Tensor,
        guess: Guess | None = None,
        typed: str = "",
        vague: bool = False,
    ) -> None:
        """Cut a subject out. On its own pixels, a guessed shape and the curve are found closely."""
        cutout = cut_out(self.observation.with_curve(self.likely_curve), area, kernel, typed, vague)
        core = Scenes([core_of(self.observation, cutout)])
        if guess and guess.shape:
            guess = refine_shape(core.linear(self.likely_curve), guess)
            cutout = replace(cutout, weights=guess.kernel.numpy(force=True), shape=guess.shape)
        self.curve = self.curve or fit_curve(core, Uniform.of(cutout.kernel))
        self._add(cutout)

    def add_patchwork(self, area: Area, shapes: Sequence[str], shares: Tensor) -> None:
        """Add a map of shapes whose `shares` are stretched over the area's box."""
        kept = (shares.amax((1, 2)) >= LEAST_SHARE).nonzero()[:, 0].tolist()
        if not kept:
            self.leave(area, UNKNOWN_BLUR)
            return
        self.curve = self.likely_curve
        corner = area.region[1], area.region[0]
        self._add(
            Patchwork(corner, area.mask, tuple(shapes[n] for n in kept), to_bytes(shares[kept]))
        )

    def add_flow(self, area: Area, lines: Sequence[str], chances: Tensor, depth: Depth) -> None:
        """Add a map of lines, but not where the picture is as crisp as a lens gets."""
        chances = interpolate(chances[None], scale_factor=2, mode="bilinear")[0]
        crisp = interpolate(depth.crisp[None, None], chances.shape[1:], mode="area")[0]
        self.add_patchwork(area, lines, chances * (1 - crisp))

    def add_depth(self, area: Area, depth: Depth) -> None:
        """Add a map of discs, but not where the picture is in focus."""
        self.add_patchwork(area, depth.discs[1:], depth.chances[1:] * (1 - depth.focused))

    def leave(self, area: Area, reason: str, kernel: Tensor | None = None) -> None:
        """Note an area that stays as it is."""
        shown = DOT if kernel is None else kernel.numpy(force=True)
        self.left.append(Part(area.region, False, shown, reason))

    def blur(self, asked: bool) -> Parts:
        """All that was gathered, with its verdict."""
        trust, frame = judge_parts(self.pieces, self.left, asked), self.observation.shape
        pieces, left = tuple(self.pieces), tuple(self.left)
        return Parts(pieces, left, curve=self.curve or LINEAR, trust=trust, frame=frame)

    def _add(self, piece: Piece) -> None:
        """No pixel is restored twice: where pieces overlap, the earlier one has it."""
        free = np.ones(self.observation.shape, bool)
        for each in self.pieces:
            own = each.smear().numpy() > 0 if isinstance(each, Cutout) else True
            free[each.box] &= ~(each.area & own)
        if (area := piece.area & free[piece.box]).any():
            self.pieces.append(replace(piece, area=area))


def check_only(observations: Sequence[Observation], options: Options) -> None:
    """Refuse what `only` cannot be combined with."""
    if not options.marks:
        return
    if len(observations) > 1:
        raise InputError("A part belongs to one picture, so `only` cannot share a blur.")
    if len(observations[0].shape) == 3 or isinstance(options.given, ByChannel):
        raise InputError("`only` takes a 2-D picture and one kernel. Crop the picture instead.")
    if TABLE[options.method_name].fit:
        raise InputError(f"{options.method_name} restores whole frames. Use the default method.")


def find_asked(
    observation: Observation, options: Options, effort: SearchEffort, report: Reporter
) -> Parts:
    """A blur for each of the parts in `options.only`."""
    finder = PartFinder(observation, options)
    for area, stage in zip(options.areas, report.split(len(options.areas)), strict=True):
        stage(0)
        _find_one(finder, area, effort, stage)
    return finder.blur(asked=True)


def _find_one(finder: PartFinder, area: Area, effort: SearchEffort, report: Reporter) -> None:
    scenes, longest = finder.scenes(area), finder.longest(area)
    if scenes.stored.energy == 0 or not scenes.stored.observed.any():
        return finder.leave(area, "it has no edges to judge a blur by")
    if scenes.stored.observed.sum() < LEAST_PIXELS or min(area.mask.shape) < LEAST_SIDE:
        return finder.leave(area, "it is too small to find a blur in")
    scene = scenes.linear(finder.likely_curve)
    echoes = Echoes.of(scene, longest)
    place = next(loud_places(echoes))
    guess = guess_shape(scene, longest, place.line)
    report(0.1, guess.kernel)
    if is_convincing(guess):
        return finder.add_subject(area, guess.kernel, guess)
    # In a loose box the sharp ground hides the blur, so ask the windows that had the echo.
    core = Scenes([place.core.alone(scenes.observations[0])]).linear(finder.likely_curve)
    inner = line_or_disc(core, place.line)
    if not inner.is_disc and place.echo > FAINT_ECHO and is_convincing(inner):
        return finder.add_subject(area, inner.kernel, inner)
    if lack_of_evidence(scenes.stored):
        return finder.leave(area, "no disc or line explains it", guess.kernel)

    depth = find_depth(scene, scenes.observations[0].values)
    cells = binary_erosion((depth.crisp < MOST_CRISP).numpy(force=True), None, RIM, border_value=1)
    smooth = _smooth_part(scenes, cells)
    guess = guess_shape(smooth.linear(finder.likely_curve), longest, place.line)
    if guess.is_disc and is_convincing(guess):
        if depth.variation(cells) > MOST_VARIATION:
            return finder.add_depth(area, depth)
        return finder.add_subject(area, guess.kernel, guess)
    limit = min(longest, min(smooth.stored.shape) // 3)
    found, _ = choose(smooth, propose(smooth, finder.curve, limit, effort, report.part(0.1, 0.9)))
    if found.trust.status == "deblurred":
        kernel = trimmed(scene.luma.new_tensor(found.kernel))
        seen = finder.observation.with_curve(curve := found.curve or LINEAR)
        core = Scenes([core_of(seen, cut_out(seen, area, kernel))]).linear(curve)
        if is_convincing(best_guess(core, [kernel])):
            finder.curve = curve
            return finder.add_subject(area, kernel)
    if not inner.is_disc and looks_moved(place, inner):
        return finder.add_flow(area, *find_flow(echoes), depth)
    if is_soft(depth):
        return finder.add_depth(area, depth)
    return finder.leave(area, SHARP_PART if found.trust.status == "sharp" else UNKNOWN_BLUR)


def _smooth_part(scenes: Scenes, cells: Mask) -> Scenes:
    """Without the crisp ground round a subject, if that leaves enough to search."""
    smooth = stretched(cells, scenes.stored.shape)
    if smooth.sum() < max(SMALLEST_SIDE**2, LEAST_SOFT * smooth.size):
        return scenes
    part = Scenes([Area.of(smooth).alone(scenes.observations[0])])
    return scenes if lack_of_evidence(part.stored) else part


def confine(observation: Observation, blur: Blur, options: Options) -> Blur:
    """A blur that was given or found elsewhere, for the parts in `options.only` alone."""
    if blur.trust.status != "deblurred":
        return blur
    if isinstance(blur, Parts):
        return _within(blur, options.areas)
    finder = PartFinder(observation, options)
    finder.curve = blur.curve or finder.curve
    typed = options.kernel if isinstance(options.kernel, str) and options.given else ""
    for area in options.areas:
        x, y, width, height = area.region
        kernel = trimmed(
            observation.values.new_tensor(blur.kernel_at((y + height / 2, x + width / 2)))
        )
        if kernel.numel() == 1:
            return replace(blur, curve=finder.likely_curve)
        finder.add_subject(area, kernel, typed=typed)
    parts = finder.blur(asked=True)
    return replace(parts, trust=replace(parts.trust, estimated=blur.trust.estimated))


def _within(blur: Parts, areas: Sequence[Area]) -> Parts:
    marked = np.zeros(blur.frame, bool)
    for area in areas:
        marked[box_of(area.region)] |= area.mask
    cut = [replace(each, area=each.area & marked[each.box]) for each in blur.pieces]
    if not (pieces := tuple(each for each in cut if each.area.any())):
        raise InputError("The saved blur has no part where `only` points.")
    message = judge_parts(pieces, blur.left, asked=True).message
    return replace(blur, pieces=pieces, trust=replace(blur.trust, message=message))
