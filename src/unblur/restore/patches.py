"""The photo prior's second stage: sparse patches in the cosine basis, for fine detail.

It is plug-and-play ADMM (Venkatakrishnan, Bouman and Wohlberg, 2013), with a denoiser that shrinks
the coefficients of overlapping patches (Yu and Sapiro, 2011).
"""

import math
from functools import reduce

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.tone import Tone
from unblur.restore.data import Data

#: Steps of this sequence, in units of a patch, place the lattice evenly whatever their number.
PLACING = 0.7548777, 0.5698403
#: Lattices in each step, and in the last, whose blockiness no later step would average out.
PER_STEP, LAST_STEP = 2, 8
#: The first and last ADMM penalty on the data.
FIRST_PENALTY, LAST_PENALTY = 0.07, 0.7
RELAXATION = 1.9
#: The first and last threshold, over the typical gradient. Each is multiplied by its power of the
#: share of the gradients' energy that the blur and the noise leave unknown.
FIRST_THRESHOLD, FIRST_POWER, LAST_THRESHOLD, LAST_POWER = 2.1, 0.25, 0.5, 0.34
#: How firmly the picture is tied to its denoised self, over (noise / threshold)^2.
COUPLING = 2.6
#: The shares of the removed detail, and of the last change, that the next step starts from.
FEEDBACK, MOMENTUM = 0.29, 0.25
#: The share of its neighbours' energy that counts for a coefficient.
NEIGHBOURS = 0.08
#: Evidence for detail: in the main colour from the others; in the others from it and themselves.
MAIN_FROM_OTHERS, OTHERS_FROM_MAIN, OTHERS_OWN = 0.5, 0.045, 0.6
#: Between a Wiener gain (large) and a garrotte (0).
SOFTNESS = 0.65
#: Light added under the tone curve, whose slope at black would magnify every error there.
TOE = 0.016


def sparse_patches(
    data: Data,
    sharp: Tensor,
    colours: Tensor,
    tone: Tone,
    variance: float,
    energy: float,
    steps: int,
    side: int,
) -> Tensor:
    """Alternate denoising with a return to the data, from a first picture (channels, *grid).

    `colours` is an orthonormal basis of the channels, a row each, the strongest first. The data and
    the result are linear, but the denoiser sees stored values, where noise and detail are even.
    """
    unknown = (variance / (data.gain * energy + variance * data.laplacian))[::3, ::3].mean()
    first = FIRST_THRESHOLD * float(unknown) ** FIRST_POWER * energy**0.5
    last = LAST_THRESHOLD * float(unknown) ** LAST_POWER * energy**0.5
    schedule = np.geomspace((first, FIRST_PENALTY), (last, LAST_PENALTY), steps)
    denoised = target = sharp
    removed = torch.zeros_like(sharp)
    # One copy for each colour: a product that broadcasts is several times slower.
    basis, neighbours = (
        sharp.new_tensor(each).repeat(len(sharp), 1, 1) for each in _matrices(side)
    )
    for step, (threshold, penalty) in enumerate(schedule):
        stiffness = float(COUPLING * variance / threshold**2)
        pull = data.convolution.transform(target - removed).mul_(stiffness)
        noisy = data.step(pull, stiffness, float(penalty), RELAXATION).add_(removed)
        count = PER_STEP if step < steps - 1 else min(LAST_STEP, steps + 1)
        lattices = (np.outer(step * PER_STEP + np.arange(count), PLACING) % 1 * side).astype(int)
        mixed = torch.tensordot(colours / threshold, _perceived(noisy, tone), 1)
        mixed = _denoise(mixed, lattices.tolist(), basis, neighbours)
        previous, denoised = denoised, torch.tensordot(colours.T * threshold, mixed, 1)
        denoised = _physical(denoised, tone)
        removed = noisy.sub_(denoised).mul_(FEEDBACK)
        target = torch.lerp(denoised, previous, -MOMENTUM) if step else denoised
    return denoised


def _perceived(linear: Tensor, tone: Tone) -> Tensor:
    return linear if tone.curve.gamma == 1 else tone.stored(linear.clamp_min(0) + TOE)


def _physical(perceived: Tensor, tone: Tone) -> Tensor:
    return perceived if tone.curve.gamma == 1 else tone.linear(perceived) - TOE


def _denoise(image: Tensor, lattices: list[list[int]], basis: Tensor, neighbours: Tensor) -> Tensor:
    """Shrink the cosine coefficients under 1, and average the lattices, trusting sparse patches."""
    (channels, height, width), side = image.shape, math.isqrt(basis.shape[-1])
    rows, columns = -(-height // side) + 1, -(-width // side) + 1
    padding = side, columns * side - width, side, rows * side - height
    # Pixels at the same place in their patches lie together, so that patches are matrix columns.
    phases = pad(image, padding, mode="circular").view(channels, rows + 1, side, columns + 1, side)
    phases = phases.permute(0, 2, 4, 1, 3).contiguous()
    total, weights = torch.zeros_like(phases), torch.zeros_like(phases)
    for top, left in lattices:
        places = [divmod(top + i, side) + divmod(left + j, side) for i, j in np.ndindex(side, side)]
        views = [(..., i, j, slice(r, r + rows), slice(c, c + columns)) for r, i, c, j in places]
        coefficients = basis @ torch.stack([phases[view] for view in views], 1).flatten(2)
        gain = _gain(neighbours @ coefficients.square())
        trust = gain.square().sum(1, keepdim=True).reciprocal_()
        patches = (basis.mT @ coefficients.mul_(gain).mul_(trust)).unflatten(2, (rows, columns))
        for view, pixels in zip(views, patches.unbind(1), strict=True):
            total[view].add_(pixels)
            weights[view].add_(trust.view(channels, rows, columns))
    whole = total.div_(weights).permute(0, 3, 1, 4, 2).reshape(channels, (rows + 1) * side, -1)
    return whole[:, side : side + height, side : side + width]


def _gain(energy: Tensor) -> Tensor:
    """From (colours, coefficients, patches) energies, in place. A patch's mean always passes."""
    if len(energy) > 1:
        others = reduce(Tensor.add, energy[1:])
        energy[1:].mul_(OTHERS_OWN).add_(energy[0], alpha=OTHERS_FROM_MAIN)
        energy[0].add_(others, alpha=MAIN_FROM_OTHERS)
    energy.mul_(energy + SOFTNESS)
    energy.div_(energy + 1)[:, 0] = 1
    return energy


def _matrices(side: int) -> tuple[np.ndarray, np.ndarray]:
    """The 2-D cosine transform, and the mean over each coefficient's neighbours."""
    cosines = dct(np.eye(side), norm="ortho", axis=0)
    near = np.eye(side) + NEIGHBOURS * (np.eye(side, k=1) + np.eye(side, k=-1))
    neighbours = np.kron(near, near)
    neighbours[:, 0] = 0
    return np.kron(cosines, cosines), neighbours / neighbours.sum(1, keepdims=True)
