"""The point spread function, measured from a picture's stars or beads, in 2-D or 3-D.

As in DAOPHOT (Stetson, 1987) and Anderson and King (2000): cut out the brightest unclipped
sources, centre them to a fraction of a pixel, drop those of another shape, and fit one profile
and a flux for each by weighted least squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import SupportsInt

import numpy as np
import torch
from scipy.ndimage import label
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.channels import stack_kernels
from unblur.blur.convolution import Box, Shape, padding
from unblur.blur.filters import smooth, translate
from unblur.blur.kernels import odd, on_canvas
from unblur.observe.counts import measure_counts
from unblur.observe.noise import Noise
from unblur.observe.observation import Observation
from unblur.observe.points import above_background

#: A source is a smoothed peak this many deviations of one pixel's noise above the background.
DETECTION = 3.0
#: The brightest peaks that are looked at, and the most sources that are averaged.
MOST_PEAKS, MOST_SOURCES = 600, 60
#: A source's core is what joins its peak above this share of it, within this many pixels.
CORE_LEVEL, MOST_CORE = 0.4, 40
#: A peak this many times the mean of the eight pixels round it is a hot pixel or a cosmic ray.
HOT = 12.0
#: The PSF reaches this many times the core's width from its middle, but between these pixels.
WINGS, LEAST_REACH, MOST_REACH = 2.5, 7, 48
#: Cores are of one size if the logarithms of their pixel counts differ by less than this.
SAME_SIZE = 0.3
#: A bead's cone of haze is far wider than its core.
LEAST_VOLUME_REACH = 16
#: A source has the common shape if its core differs by less than this share, beyond its noise.
MOST_MISFIT = 0.2
#: Sources differ from the PSF by this share in any case, so that no single one outweighs the rest.
PROFILE_ERROR = 0.02
#: A pixel loses half its weight at this many deviations from the fit: it may be a faint neighbour.
OUTLIER, ROUNDS = 3.0, 3
#: Under this many standard errors the profile is smoothed, and under this many dips it is cut.
ROUGH, FAINT = 5.0, 4.0


@dataclass(frozen=True)
class Measured:
    """A PSF, the number of sources that agree on it, and their share of all the peaks' light."""

    kernel: Tensor
    count: int
    share: float


@dataclass(frozen=True)
class _Core:
    centre: list[float]
    widths: list[int]
    height: float
    size: int
    usable: bool


def measure_channels(
    observations: Sequence[Observation], limit: int | None
) -> list[Measured | None]:
    """A PSF of at most `limit` pixels for each channel; or one for all, if their numbers differ."""
    apart = len({len(each.values) for each in observations}) == 1
    found: list[list[Measured]] = [[] for _ in range(len(observations[0].values) if apart else 1)]
    for each in observations:
        for at, (light, clipped) in enumerate(zip(each.light, each.clipped, strict=True)):
            noise = measure_counts(light, each.observed[0] & ~clipped)
            if measured := measure_psf(light, each.observed[0], clipped, noise):
                sides = (min(n, odd((limit or n) - 1)) for n in measured.kernel.shape)
                kernel = on_canvas(measured.kernel, tuple(sides))
                found[at * apart].append(replace(measured, kernel=kernel / kernel.sum()))
    return [pool(each) if each else None for each in found]


def pool(several: Sequence[Measured]) -> Measured:
    """Their mean, in which each source counts alike."""
    count, kernels = sum(each.count for each in several), [each.kernel for each in several]
    shares = kernels[0].new_tensor([each.count / count for each in several])
    share = sum(each.share * each.count for each in several) / count
    return Measured(torch.tensordot(shares, stack_kernels(kernels), 1), count, share)


def measure_psf(light: Tensor, observed: Tensor, clipped: Tensor, noise: Noise) -> Measured | None:
    """The PSF of one channel's (*shape) light, or None if it has no usable point source."""
    above = above_background(light, observed)
    unit = float(noise.variance((light - above).flatten()[::7].median()).clamp_min(1e-24)) ** 0.5
    good = observed & ~clipped
    cores = _find_cores(above.div_(unit), good)
    usable = [core for core in cores if core.usable][:MOST_SOURCES]
    if not usable:
        return None
    chosen = _smallest_kind(usable)
    widths = torch.tensor([core.widths for core in chosen]).median(0).values.tolist()
    sides = _sides(widths, light.shape)
    centres = torch.tensor([core.centre for core in cores], device=light.device)
    cuts = [_cut_out(light, good, core.centre, centres, sides) for core in chosen]
    patches, masks = (torch.stack(each).flatten(1) for each in zip(*cuts, strict=True))
    patches, gain = patches / unit, noise.photon / unit
    alike = _alike(patches, masks, gain)
    if not alike.any():
        return None
    profile, errors = _fit_profile(patches[alike], masks[alike], gain)
    kernel = _denoise(profile.view(sides), errors.view(sides))
    heights = [core.height for core, kept in zip(chosen, alike, strict=True) if kept]
    share = sum(heights) / sum(core.height for core in usable)
    return Measured(kernel / kernel.sum(), len(heights), share)


def _smallest_kind(cores: list[_Core]) -> list[_Core]:
    """Nothing is smaller than a point: the smallest size of core that many of them have."""
    sizes = torch.tensor([float(core.size) for core in cores])
    similar = (sizes[:, None] / sizes).log().abs() < SAME_SIZE
    votes = similar.float() @ torch.tensor([core.height for core in cores]).sqrt()
    smallest = similar[torch.where(votes >= votes.max() / 2, sizes, torch.inf).argmin()]
    members = similar[torch.where(smallest, votes, 0).argmax()]
    return [core for core, member in zip(cores, members, strict=True) if member]


def _find_cores(above: Tensor, good: Tensor) -> list[_Core]:
    """The sources, brightest first. `above` is in deviations of the sky's noise."""
    smoothed = smooth(above)
    peaks = smoothed > DETECTION
    for axis in range(above.ndim):
        values, kept = smoothed.movedim(axis, 0), peaks.movedim(axis, 0)
        kept[1:] &= values[1:] >= values[:-1]
        kept[:-1] &= values[:-1] >= values[1:]
    places = peaks.nonzero()[smoothed[peaks].argsort(descending=True, stable=True)[:MOST_PEAKS]]
    cores, taken = [], torch.zeros_like(good)
    for place in map(tuple, places.tolist()):
        if taken[place]:
            continue
        box, height = _box(place, [MOST_CORE] * above.ndim), smoothed[place]
        corner = torch.tensor([span.start for span in box], device=above.device)
        core = _joined(smoothed[box] > CORE_LEVEL * height, list(corner.new_tensor(place) - corner))
        bump = bool(taken[box][core].any())  # on a brighter source
        taken[box] |= core
        if bump:
            continue
        points, masses = core.nonzero(), smoothed[box][core] - CORE_LEVEL * height
        low, high = points.amin(0), points.amax(0)
        whole = bool(low.all() and (high + 1 < corner.new_tensor(core.shape)).all())
        centre = corner + masses @ points.to(masses) / masses.sum()
        usable = whole and bool(good[box][core].all()) and not _is_hot(above[box], core)
        widths = (high - low + 1).tolist()
        cores.append(_Core(centre.tolist(), widths, float(height), len(points), usable))
    return cores


def _is_hot(values: Tensor, core: Tensor) -> bool:
    place = core.nonzero()[values[core].argmax()].tolist()
    around, peak = values[_box(place, [0] * (values.ndim - 2) + [1, 1])], values[tuple(place)]
    return bool(peak * (around.numel() - 1) > HOT * (around.sum() - peak))


def _box(place: tuple[int, ...] | list[int], reaches: list[int]) -> Box:
    return tuple(slice(max(at - n, 0), at + n + 1) for at, n in zip(place, reaches, strict=True))


def _sides(widths: list[int], shape: Shape) -> Shape:
    """The PSF's odd sides, for cores of these widths. A trail's wings are those of its width."""
    least = LEAST_VOLUME_REACH if len(shape) == 3 else LEAST_REACH
    reaches = [min(max(round(WINGS * width), least), MOST_REACH) for width in widths]
    return tuple(2 * min(reach, n // 2) + 1 for reach, n in zip(reaches, shape, strict=True))


def _cut_out(
    light: Tensor, good: Tensor, centre: list[float], centres: Tensor, sides: Shape
) -> tuple[Tensor, Tensor]:
    """A source, centred and without its background, and where that can be used."""
    place, reaches = [round(at) for at in centre], [side // 2 for side in sides]
    box = _box(place, reaches)
    patch, mask = light[box], good[box].clone()
    spans = [torch.arange(s.start, s.start + n) for s, n in zip(box, patch.shape, strict=True)]
    points = torch.cartesian_prod(*spans).to(light)
    distances = (points - light.new_tensor(centre)).norm(dim=1)
    # What lies nearer to another source is that one's.
    near = centres[((centres - centres.new_tensor(centre)).abs() < max(sides)).all(1)].to(light)
    exact = torch.cdist(points, near, compute_mode="donot_use_mm_for_euclid_dist")
    mask &= (distances <= exact.amin(1) + 0.01).view_as(mask)
    sideways = (points - light.new_tensor(centre))[:, -2:].norm(dim=1).view_as(mask)
    rim = mask & (sideways >= sideways[mask].quantile(0.75)) if mask.any() else ~mask
    patch = torch.where(mask, patch - patch[rim].median(), 0)
    before = [max(reach - at, 0) for reach, at in zip(reaches, place, strict=True)]
    margins = padding(before, patch.shape, sides)
    moves = [whole - at for whole, at in zip(place, centre, strict=True)]
    return translate(pad(patch, margins), moves), smooth(pad(mask.to(light), margins)) > 0.99


def _alike(patches: Tensor, masks: Tensor, gain: float) -> Tensor:
    """Which of the (n, pixels) sources have the median's shape."""
    shapes = patches / patches.norm(dim=1, keepdim=True)
    common = torch.where(masks, shapes, torch.nan).nanmedian(0).values.nan_to_num(0)
    core = masks & (torch.maximum(common, shapes) > CORE_LEVEL**2 * common.max())
    models = (patches * common * core).sum(1, True) / (common**2 * core).sum(1, True) * common
    excess = ((patches - models) ** 2 - 1 - gain * models.clamp_min(0)) * core
    return excess.sum(1) < MOST_MISFIT**2 * (models**2 * core).sum(1)


def _fit_profile(patches: Tensor, masks: Tensor, gain: float) -> tuple[Tensor, Tensor]:
    """The profile that (n, pixels) sources share, and its standard errors."""
    fluxes = patches.norm(dim=1, keepdim=True)
    profile = torch.where(masks, patches / fluxes, torch.nan).nanmedian(0).values.nan_to_num(0)
    for _ in range(ROUNDS):
        models = (fluxes * profile).clamp_min(0)
        variances = 1 + gain * models + (PROFILE_ERROR * models) ** 2
        weights = masks / (variances + ((patches - models) / OUTLIER) ** 2)
        fluxes = (weights * profile * patches).sum(1, True) / (weights * profile**2).sum(1, True)
        information = (weights * fluxes**2).sum(0).clamp_min(1e-30)
        profile = (weights * fluxes * patches).sum(0) / information
    return profile, information.rsqrt()


def _denoise(profile: Tensor, errors: Tensor) -> Tensor:
    """Smooth the wings, and cut them where they are lost in the noise and the faint neighbours.

    Wings that are too short leave a star some of its halo. False ones would dig holes in the sky.
    """
    smoothed = smooth(profile)
    wide = smooth(smoothed)
    # No PSF is negative, so the dips show how far the rest can be believed.
    scatter = wide[wide < 0].square().mean().sqrt().nan_to_num(0)
    lit = _joined(wide > FAINT * scatter, np.unravel_index(int(wide.argmax()), wide.shape))
    return (torch.where(smoothed > ROUGH * errors, profile, smoothed) * lit).clamp_min(0)


def _joined(mask: Tensor, place: Sequence[SupportsInt]) -> Tensor:
    """The part of a mask that hangs together with one place."""
    labels = label(mask.numpy(force=True))[0]
    return torch.from_numpy(labels == labels[tuple(map(int, place))]).to(mask.device)
