"""Whether there is a blur to remove, and whether the kernel found for it can be trusted."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from unblur.blur.kernels import axes, on_canvas
from unblur.blur.model import Blur, Trust
from unblur.blur.motion import Motion
from unblur.blur.tone import LINEAR, Tone
from unblur.blur.uniform import Uniform
from unblur.choose.comparison import compared
from unblur.estimate.candidate import Candidate
from unblur.estimate.tidying import FAINT_PATH, core_share, extent, prune
from unblur.observe.scene import Scene
from unblur.observe.scenes import Scenes, lack_of_evidence, region_of
from unblur.restore.calibration import ESTIMATE_ERROR, calibrate_kernel
from unblur.restore.data import Data
from unblur.restore.variation import least_variation
from unblur.result import Hypothesis, Status

#: Under this standard deviation in every direction, in pixels, a blur is a good lens's own.
LEAST_SPREAD = 0.6
#: A score under the first figure proves a blur; one over the second rules the kernel out.
CONVINCING, IMPLAUSIBLE = -0.065, 0.04
#: Without that proof, a kernel with this much of its mass in one pixel has found nothing...
DOT = 0.3
#: ...and a picture is sharp if halving it once and again raises its gradients' energy by less.
SHARP_GROWTHS = 1.5, 2.2
#: A dot with a trail this wide, in a picture that is not sharp, is a search that failed.
TRAIL_SPREAD = 2.5
#: So is a kernel that has taken up a pattern of the scene's, on which the finalists disagree. They
#: must correlate by the first figure if it scores no better than no blur, and by the second if
#: under `COHERENT` of it hangs together.
ACCORDS, COHERENT = (0.85, 0.7), 0.8
#: With this share of the pixels clipped, that much must hang together whatever the finalists say.
MUCH_CLIPPING = 0.05
#: In a drawing, this share of the energy along both axes is in steps over half of the whole range.
HARD_EDGES = 0.75
#: Restoring with a right kernel dips below black by at most 0.11 of the picture's contrast (rms).
MOST_UNDERSHOOT = 0.16
#: The factor that it raises that contrast by, plus this many times the dip, stays under the second
#: figure. A kernel that has taken up the lines of a brick wall goes over it.
DIP_WEIGHT, MOST_GROWTH = 3, 2.2
#: A kernel with more error than this may be the mean of a blur that varies.
LOOSE = 0.035
#: A motion must explain the spectrum better than no blur by the first figure, and than the one
#: kernel by the second. If that kernel was turned down, these do as well; or these, where the two
#: searches agree this closely.
CLEAR_LEADS, FAIR_LEADS = (0.015, 0.006), (0.024, -0.002)
CONFIRMED_LEADS, CONFIRMING = (0.012, -0.002), 0.85
#: A motion whose kernels have this much of their mass in one pixel has found nothing.
MOTION_DOT = 0.25


def unchanged(blur: Blur, strength: float) -> tuple[Status, str] | None:
    """The verdict where removing a trusted blur would change nothing."""
    if blur.trust.status != "deblurred":
        return None
    if strength == 0:
        return "uncertain", "The strength is 0, so the picture is unchanged."
    if not blur.varies and blur.kernel[tuple(side // 2 for side in blur.kernel.shape)] > 0.999:
        return "uncertain", "The kernel is a single point, so the picture is unchanged."
    return None


def _uncertain(cause: str, remedy: str) -> Trust:
    return Trust("uncertain", f"{cause}, so the picture is unchanged. {remedy}.", True)


SHARP = Trust("sharp", "There is no blur worth removing, so the picture is unchanged.", True)


def choose(scenes: Scenes, candidates: Sequence[Candidate]) -> tuple[Blur, tuple[Hypothesis, ...]]:
    """The blur to remove, or none with the reason; and what was considered."""
    if lack := lack_of_evidence(scenes.stored):
        return Uniform.of([[1]], curve=LINEAR, trust=_uncertain(*lack)), ()
    found, *motions = candidates
    curve = found.blur.curve or LINEAR
    part, linear = scenes.stored.cropped(found.window), scenes.linear(curve)
    kernel = linear.luma.new_tensor(found.blur.kernel)
    kernel = on_canvas(kernel, (max(kernel.shape),) * 2)
    trust = _judge(part, linear.cropped(found.window), found, kernel, scenes.tone(curve))
    for motion in (each.blur for each in motions if isinstance(each.blur, Motion)):
        if trust is SHARP and (_crisp(part) or _hard_edged(part)):
            break
        trial = compared(linear, motion, kernel)
        leads = [CLEAR_LEADS]
        if trust.status != "deblurred":
            leads.append(CONFIRMED_LEADS if trial.likeness > CONFIRMING else FAIR_LEADS)
        wins = any(trial.motion < min(-blur, trial.kernel - kernel) for blur, kernel in leads)
        if wins and not trial.runaway and trial.peak <= MOTION_DOT:
            middle = torch.tensor(motion.kernel)
            across = _across(on_canvas(middle, (max(middle.shape),) * 2))
            message = (
                f"Removed a blur that varies over the frame, {across} px across in the middle."
            )
            rival = replace(found.hypotheses[0], score=trial.kernel, kept=False)
            trust = Trust("deblurred", message, True)
            return replace(motion, trust=trust), (
                Hypothesis(motion.kernel, trial.motion, True),
                rival,
            )
    window = region_of(found.window, scenes.region) if scenes.pictures == 1 else None
    blur = found.blur if trust.status == "deblurred" else Uniform.of([[1]], curve=curve)
    return replace(
        blur, trust=replace(trust, region=scenes.region, window=window)
    ), found.hypotheses


def _judge(scene: Scene, linear: Scene, found: Candidate, kernel: Tensor, tone: Tone) -> Trust:
    width, doubtful = axes(kernel)[0], found.evidence > CONVINCING
    dot = doubtful and bool(kernel.max() > DOT)
    crisp = doubtful and _crisp(scene)
    if width < LEAST_SPREAD or crisp or (dot and width < TRAIL_SPREAD) or _hard_edged(scene):
        return SHARP
    if (
        dot
        or _disputed(found, kernel)
        or _broken_by_lights(scene, kernel)
        or (doubtful and _overdone(scene, linear, found, kernel, tone))
    ):
        return _uncertain(
            "No single blur explains it",
            "Try a region with clear edges and no bright lights, or a kernel size",
        )
    return Trust("deblurred", f"Removed a blur {_across(kernel)} px across.", True)


def _across(kernel: Tensor) -> int:
    return int(extent(prune(kernel, 0.05, 0.1)))  # without the faint specks


def _crisp(scene: Scene) -> bool:
    """At two scales, since a wide blur leaves little but grain at the finest."""
    zoomed = (scene.zoomed(zoom) for zoom in (1, 0.5, 0.25))
    whole, half, quarter = (each.energy - 4 * each.noise**2 for each in zoomed)
    return half < SHARP_GROWTHS[0] * whole and quarter < SHARP_GROWTHS[1] * half


def _hard_edged(scene: Scene) -> bool:
    """No blur leaves such edges, however well a kernel fits the zeros of a pattern's spectrum."""
    least = (scene.luma.max() - scene.luma.min()).square() / 4
    squares = [scene.luma.diff(dim=axis).square_() for axis in (0, 1)]
    return all(each[each > least].sum() >= HARD_EDGES * each.sum() for each in squares)


def _disputed(found: Candidate, kernel: Tensor) -> bool:
    unproven = found.evidence > 0 and found.accord < ACCORDS[0]
    scattered = found.accord < ACCORDS[1] and bool(core_share(kernel) < COHERENT)
    return found.evidence > IMPLAUSIBLE or unproven or scattered


def _broken_by_lights(scene: Scene, kernel: Tensor) -> bool:
    """Clipping cuts a blurred edge short, and all the finalists can be misled alike."""
    return bool(scene.clipped.mean() > MUCH_CLIPPING and core_share(kernel, FAINT_PATH) < COHERENT)


def _overdone(scene: Scene, linear: Scene, found: Candidate, kernel: Tensor, tone: Tone) -> bool:
    """Whether a trial restoration needs negative light, or far more contrast than is likely."""
    restorer = calibrate_kernel(scene, linear, kernel, ESTIMATE_ERROR)
    data, contrast = Data.of(linear, kernel), linear.luma.std()
    sharp = data.convolution.crop(least_variation(data, restorer.noise**2, restorer.energy, 12))
    below = (sharp - (tone.zero if tone.curve.gamma == 1 else 0)).clamp_max(0)
    # Where the data go below 0 themselves, there is no telling where black is.
    dip = float(below.square().mean().sqrt() / contrast) if tone.zero <= 0 else 0
    unconfirmed = len(found.hypotheses) == 1 or found.accord < ACCORDS[0]
    growth = float(sharp.std() / contrast) + DIP_WEIGHT * dip
    return growth > MOST_GROWTH or (unconfirmed and dip > MOST_UNDERSHOOT)
