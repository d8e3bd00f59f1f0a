"""Whether there is a blur to remove, and whether the kernel found for it can be trusted."""

from dataclasses import dataclass

from torch import Tensor

from unblur.blur.kernels import axes, on_canvas
from unblur.blur.tone import Tone
from unblur.estimate.comparison import Comparison
from unblur.estimate.finalists import Finding
from unblur.estimate.tidying import FAINT_PATH, core_share, extent, pruned
from unblur.observe.scene import Scene
from unblur.restore.data import Data
from unblur.restore.frame import LIGHT, Restorer
from unblur.restore.variation import least_variation
from unblur.result import Status

#: A smaller picture has too few edges to tell a blur from what it shows.
SMALLEST_SIDE = 48
#: Structure must stand this far above the noise, in amplitude, at half resolution.
LEAST_CONTRAST = 1.3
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


@dataclass(frozen=True)
class Verdict:
    """A status, and the same in plain words."""

    status: Status
    message: str


GIVEN = Verdict("deblurred", "Restored with the given kernel.")
COMPUTED = Verdict("deblurred", "Restored as the method computed it, with no check of the result.")
SHARP = Verdict("sharp", "There is no blur worth removing, so the picture is unchanged.")


def _uncertain(cause: str, remedy: str) -> Verdict:
    return Verdict("uncertain", f"{cause}, so the picture is unchanged. {remedy}.")


def before_search(scene: Scene) -> Verdict | None:
    """Why a search would be pointless, if it would."""
    if min(scene.shape) < SMALLEST_SIDE or scene.observed.sum() < SMALLEST_SIDE**2:
        return _uncertain(
            f"Under {SMALLEST_SIDE} px a side is too small to find a blur in",
            "Use a larger picture or region, or give the kernel",
        )
    if scene.luma.max() == scene.luma.min():
        return _uncertain(
            "It is one flat tone, with no edges to judge a blur by", "Check the file or the region"
        )
    # Halving the size leaves white noise with gradients of about its former variance.
    factor = max(2, min(scene.shape) // 256)
    if scene.zoomed(1 / factor).energy * factor**2 < 4 * (LEAST_CONTRAST * scene.noise) ** 2:
        return _uncertain(
            "No edges stand out from the noise", "Choose a region with detail, or give the kernel"
        )
    return None


def after_search(scene: Scene, linear: Scene, found: Finding, zero: float) -> Verdict:
    """What the search's best kernel amounts to, on the part of the scene that it was fitted to.

    `scene` has stored values, and `linear` those of the finding's gamma.
    """
    kernel = found.kernel
    width, doubtful = axes(kernel)[0], found.evidence > CONVINCING
    dot = doubtful and bool(kernel.max() > DOT)
    crisp = doubtful and _crisp(scene)
    if width < LEAST_SPREAD or crisp or (dot and width < TRAIL_SPREAD) or _hard_edged(scene):
        return SHARP
    if (
        dot
        or _disputed(found)
        or _broken_by_lights(scene, kernel)
        or (doubtful and _overdone(scene, linear, found, zero))
    ):
        return _uncertain(
            "No single blur explains it",
            "Try a region with clear edges and no bright lights, or a kernel size",
        )
    return Verdict("deblurred", f"Removed a blur {_across(kernel)} px across.")


def leaves_room(scene: Scene, first: Verdict, found: Finding) -> bool:
    """Whether a motion might do better than the one kernel, on the same part of the scene."""
    if first is SHARP and (_crisp(scene) or _hard_edged(scene)):
        return False
    return first.status == "uncertain" or found.evidence > CONVINCING or found.error > LOOSE


def after_motion(first: Verdict, trial: Comparison, middle: Tensor) -> Verdict | None:
    """The verdict on a motion with this `middle` kernel, if it is to replace the `first`."""
    leads = [CLEAR_LEADS]
    if first.status != "deblurred":
        leads.append(CONFIRMED_LEADS if trial.likeness > CONFIRMING else FAIR_LEADS)
    wins = any(trial.motion < min(-blur, trial.kernel - kernel) for blur, kernel in leads)
    if not wins or trial.runaway or trial.peak > MOTION_DOT:
        return None
    across = _across(on_canvas(middle, (max(middle.shape),) * 2))
    message = f"Removed a blur that varies over the frame, {across} px across in the middle."
    return Verdict("deblurred", message)


def _across(kernel: Tensor) -> int:
    return int(extent(pruned(kernel, 0.05, 0.1)))  # without the faint specks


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


def _disputed(found: Finding) -> bool:
    unproven = found.evidence > 0 and found.accord < ACCORDS[0]
    scattered = found.accord < ACCORDS[1] and bool(core_share(found.kernel) < COHERENT)
    return found.evidence > IMPLAUSIBLE or unproven or scattered


def _broken_by_lights(scene: Scene, kernel: Tensor) -> bool:
    """Clipping cuts a blurred edge short, and all the finalists can be misled alike."""
    return bool(scene.clipped.mean() > MUCH_CLIPPING and core_share(kernel, FAINT_PATH) < COHERENT)


def _overdone(scene: Scene, linear: Scene, found: Finding, zero: float) -> bool:
    """Whether a trial restoration needs negative light, or far more contrast than is likely."""
    restorer = Restorer.of(scene, linear, found.kernel, LIGHT, Tone()).doubting(linear.noise)
    data, contrast = Data.of(linear, found.kernel), linear.luma.std()
    sharp = data.blur.crop(least_variation(data, restorer.noise**2, restorer.energy, 12))
    below = (sharp - (zero if found.gamma == 1 else 0)).clamp_max(0)
    # Where the data go below 0 themselves, there is no telling where black is.
    dip = float(below.square().mean().sqrt() / contrast) if zero <= 0 else 0
    unconfirmed = len(found.kernels) == 1 or found.accord < ACCORDS[0]
    growth = float(sharp.std() / contrast) + DIP_WEIGHT * dip
    return growth > MOST_GROWTH or (unconfirmed and dip > MOST_UNDERSHOOT)
