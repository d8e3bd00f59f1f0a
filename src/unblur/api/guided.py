"""`debid`, `ensemble` and `fast`: search for the kernel, judge it, and restore the frames."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from unblur.api.arrays import Frame
from unblur.api.options import Options
from unblur.api.outcome import Outcome
from unblur.api.scenes import in_frame, scene_of
from unblur.api.searches import searched
from unblur.api.verdict import GIVEN
from unblur.blur.kernels import centroid, on_canvas, shifted, trimmed
from unblur.blur.tone import Tone
from unblur.estimate.gamma import CAMERA_GAMMA, looks_encoded
from unblur.estimate.hypotheses import THOROUGH, window
from unblur.observe.region import Detail
from unblur.observe.scene import Scene
from unblur.papers.debid.guided import KERNEL_STEPS, NETWORK_PIXELS, STEPS, Picture, refined
from unblur.progress import Reporter
from unblur.restore.frame import FULL, LIGHT, Restorer
from unblur.result import Motion
from unblur.settings import DebidSettings


def run(frames: Sequence[Frame], options: Options, report: Reporter) -> Outcome:
    """The whole way through, or only the restorer where the kernel is given."""
    if options.kernel is not None:
        gamma = None if options.gamma == "auto" else float(options.gamma)
        return with_kernel(frames, options.kernel, gamma, options, report)
    # On a part of the frame the networks only nudge the kernel, so there they wait to be asked.
    asked = options.steps is not None or options.settings not in (None, DebidSettings())
    networks = options.method == "debid" and (asked or _networks_fit(frames, options))
    # The search takes about the same time on any frame, and the restorer's grows with the pixels.
    samples = sum(frame.planes.numel() for frame in frames)
    estimating = report.part(0, 1 / (1 + samples / (3e6 if options.method == "fast" else 1e7)))
    searching = estimating.part(0, 0.6 if networks else 1, "Searching for the blur")
    scene = scene_of(frames, options.region)
    outcome, found = searched(frames, scene, options, not networks, searching)
    if found is None:
        return outcome
    kernels = _centred(found.kernels[found.kept])
    kernel, sharp = outcome.kernel if outcome.motion else trimmed(kernels.mean(0)), None
    restorers = _restorers(frames, scene, outcome.motion or kernel, found.gamma, options)
    if networks:
        training = estimating.part(0.6, 1, "Training DEBID's networks")
        kernel, sharp = _with_networks(frames, scene, restorers, kernels, options, training)
    del scene  # a large frame needs the room
    if sharp is None:
        sharp = _restored(frames, restorers, kernel, options, report.part(estimating.end, 1))
    return replace(outcome, kernel=kernel, sharp=sharp)


def with_kernel(
    frames: Sequence[Frame], kernel: Tensor, gamma: float | None, options: Options, report: Reporter
) -> Outcome:
    """Only the restorer."""
    compact, scene = trimmed(kernel), scene_of(frames, options.region)
    if gamma is None:
        encoded = looks_encoded(scene.cropped(*_best_part(scene, compact)), compact, frames[0].zero)
        gamma = CAMERA_GAMMA if encoded else 1.0
    if compact.numel() == 1 and options.motion is None:
        return Outcome(GIVEN, kernel, gamma, None)
    restorers = _restorers(frames, scene, options.motion or compact, gamma, options)
    del scene
    sharp = _restored(frames, restorers, compact, options, report)
    return Outcome(GIVEN, kernel, gamma, sharp, motion=options.motion)


def _best_part(scene: Scene, kernel: Tensor) -> tuple[slice, slice]:
    return window(Detail(scene), THOROUGH, max(kernel.shape))


def _restorers(
    frames: Sequence[Frame], scene: Scene, blur: Tensor | Motion, gamma: float, options: Options
) -> list[Restorer]:
    """One for each frame. `scene` stands for them all, in stored values and cut to the region."""
    effort, restorers = LIGHT if options.method == "fast" else FULL, []
    for frame in frames:
        own = scene if len(frames) == 1 else scene_of([frame], options.region)
        tone = Tone(gamma, frame.zero)
        if isinstance(blur, Motion):
            restorer = Restorer.of_motion(own, blur, effort, tone)
        else:
            part = _best_part(own, blur)
            own = own.cropped(*part)
            linear = own if gamma == 1 else scene_of([frame], in_frame(part, options.region), gamma)
            restorer = Restorer.of(own, linear, blur, effort, tone)
            restorer = restorer if options.exact else restorer.doubting(own.noise)
        daring = max(options.strength, 1)
        restorers.append(
            replace(restorer, noise=restorer.noise / daring, error=restorer.error / daring)
        )
    return restorers


def _restored(
    frames: Sequence[Frame],
    restorers: Sequence[Restorer],
    kernel: Tensor,
    options: Options,
    report: Reporter,
) -> list[Tensor] | None:
    if options.strength == 0:
        return None
    return [
        replace(restorer, kernel=kernel)(
            frame.planes,
            frame.mask,
            frame.clipped,
            report.part(at / len(frames), (at + 1) / len(frames), "Restoring"),
        )
        for at, (frame, restorer) in enumerate(zip(frames, restorers, strict=True))
    ]


def _networks_fit(frames: Sequence[Frame], options: Options) -> bool:
    return options.region is None and sum(frame.mask.numel() for frame in frames) <= NETWORK_PIXELS


def _with_networks(
    frames: Sequence[Frame],
    scene: Scene,
    restorers: Sequence[Restorer],
    kernels: Tensor,
    options: Options,
    report: Reporter,
) -> tuple[Tensor, list[Tensor] | None]:
    """The refined kernel, and the networks' pictures if they saw the whole of every frame."""
    whole = _networks_fit(frames, options)
    if whole:
        pairs = zip(frames, restorers, strict=True)
        pictures = [Picture(each.planes, each.mask, each.clipped, own) for each, own in pairs]
    else:
        part = scene.cropped(*Detail(scene).best(max(NETWORK_PIXELS, 9 * kernels[0].numel())))
        planes = part.luma[None], part.observed[None] > 0, part.clipped[None] > 0
        pictures = [Picture(*planes, restorers[0])]
    steps = options.steps or (STEPS if whole else KERNEL_STEPS)
    settings = options.settings if isinstance(options.settings, DebidSettings) else DebidSettings()
    estimate = refined(pictures, kernels, settings, steps, options.seed, report)
    return trimmed(estimate.kernel), list(estimate.sharp) if whole else None


def _centred(kernels: Tensor) -> Tensor:
    """Moved together, on a canvas with room for it, to put their mean's centroid at the origin."""
    down, right = (round(float(offset)) for offset in centroid(kernels.mean(0)))
    side = kernels.shape[-1] + 2 * max(abs(down), abs(right))
    moved = shifted(on_canvas(kernels, (side, side)), -down, -right)
    height, width = trimmed(moved.mean(0)).shape
    return on_canvas(moved, (height + 2, width + 2))
