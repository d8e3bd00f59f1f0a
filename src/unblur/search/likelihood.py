"""Kernels from texture as well as edges: Fisher scoring on the marginal likelihood.

The sharp picture is a smooth filter ``A`` on one whose gradients are Gaussian, with a variance that
changes from pixel to pixel. ``A`` takes up the scene's own grain, which would otherwise be read as
blur. Integrating the picture out, rather than maximising over it, removes the pull toward no blur.
"""

import math

import torch
from torch import Tensor

from unblur.blur.differences import gradient, gradient_adjoint, smoothed, squared_length
from unblur.blur.operator import power
from unblur.measure.spectrum import smooth_basis
from unblur.restore.data import Data
from unblur.restore.variation import least_variation
from unblur.search.kernel_step import density, descended, pruned
from unblur.search.level import Level

P = dict(floor=0.02, sm=0.5, inner=2, pre=2, l1=3, kt=0.01, step=2, terms=1, faint=0.01, lonely=0.02, anneal=10, tv=10)
CLASSES = 8


def polished(level: Level, kernel: Tensor, noise: float, steps: int) -> Tensor:
    """Improve one kernel that is already roughly right. `noise` includes the model's misfit."""
    scene, blur, square = level.scene, level.blur, level.laplacian
    energy = float(scene.sharp_energy(kernel))
    data = Data(scene.luma[None], kernel, scene.observed, scene.clipped)
    first = least_variation(data, noise**2, energy, P["tv"])[0]
    sharp, field = blur.transform(first), gradient(first)
    floor = P["floor"] * scene.energy
    variances = smoothed(smoothed(squared_length(field), 2 / 3), 2 / 3) + 5 * floor
    shrunk, dual = field, torch.zeros_like(field)
    basis, grain = smooth_basis(level.grid, kernel, slice(None), P["terms"]), torch.ones_like(square)
    inside = (level.window > 0.5).flatten().nonzero()[:, 0]
    inside = inside[:: len(inside) // 5000 + 1]
    shares = (torch.arange(CLASSES, device=kernel.device) + 0.5) / CLASSES
    ladder = floor * torch.arange(0, 12.1, 0.25, device=kernel.device).exp()
    for step in range(-P["pre"], steps):
        variance = noise**2 * P["anneal"] ** min(1, max(0, 1 - step / (0.7 * steps)))
        plain = level.spectrum(kernel)
        spectrum = plain * grain
        gain = power(spectrum)
        blurry = level.completed(sharp * spectrum)
        typical = variances.flatten()[inside].log().mean().exp()
        coupling = variance / typical
        inverse = (gain + coupling * square).reciprocal_()
        ratio = ladder[:, None] * (gain / (variance * square))[1::7, 1::5].flatten()[::3]
        freedom = (ratio / (1 + ratio)).mean(1)
        matched = spectrum.conj() * blurry
        for inner in range(P["inner"]):
            if inner:
                rung = (variances / floor).log_().mul_(4).round_().clamp_(0, 48).long()
                variances = smoothed(squared_length(field), P["sm"]) / freedom.take(rung) + floor
            free = torch.lerp(shrunk, field, 1.6).add_(dual / typical.reciprocal())
            shrunk = free * (variances / (variances + typical))
            rest = free - shrunk
            dual = rest / typical
            sharp = (matched + coupling * blur.transform(gradient_adjoint(shrunk - rest))) * inverse
            field = gradient(blur.inverse(sharp))
        doubt = torch.zeros_like(gain)
        for each in variances.flatten()[inside].quantile(shares):
            doubt += torch.addcmul(gain, square, variance / each).reciprocal_()
        doubt *= level.coverage / CLASSES
        residual = level.windowed(blurry - spectrum * sharp)
        slope = (spectrum * doubt - sharp.conj() * residual / (variance * level.size)) * grain
        curvature = (power(sharp) * square * inverse * (level.coverage / level.size / typical) + doubt) * grain**2
        pull = basis.T @ (plain.conj() * slope).real.flatten()[:]
        stride = len(basis) // 20000 * 2 + 1
        some, weights = basis[::stride], (power(plain) * curvature).flatten()[::stride, None] * stride
        change = basis @ torch.linalg.solve(some.T @ (some * weights) + torch.eye(len(pull), device=pull.device), -pull)
        change = change.reshape(square.shape).clamp_(-0.5, 0.5)
        change[0, 0] = 0
        slope += plain * (change * curvature)
        slope[0, 0] = 0
        grain, sharp = grain * change.exp(), sharp * (-change).exp()
        if step >= 0:
            penalty = P["l1"] * (curvature.mean() / level.size).sqrt() / (1 + density(kernel[None])[0] / P["kt"])
            kernel = descended(kernel, slope, curvature / P["step"], level.grid, penalty)
    return pruned(kernel[None], P["faint"], P["lonely"])[0]
