"""The camera's path as one smooth curve, from the power spectra of the frame's cells.

A path ``p(s)`` of shifts and roll, over the exposure ``s``, gives the cell at ``r`` the spectrum
``K(w) = mean over s of exp(-i w . (shift(s) + roll(s) * J r))``. The path is a sum of a few
cosines, so it cannot fall into pieces or take up the pattern of a page or a wall, as a free kernel
can. It is fitted to make ``log(|K|^2 + floor)`` correlate with each cell's log spectrum, once all
that is smooth has been taken out of both. That needs no edges.

Gupta, Joshi, Zitnick, Cohen and Curless (2010) also describe a shake by its time along one curve.
A spectrum cannot tell a path from its reflection in the origin: that is left to the caller.
"""

import math
from collections.abc import Callable
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.convolution import fast_shape, to_spectrum
from unblur.blur.differences import laplacian
from unblur.blur.kernels import ramp
from unblur.blur.motion import Motion
from unblur.observe.mosaic import Mosaic
from unblur.observe.scene import Scene
from unblur.observe.spectrum import periodogram, short_lags

#: The cosines of a path, how fast they fall, and the instants at which it is sampled.
COSINES, DECAY, INSTANTS = 8, 1.3, 32
#: The extent, in pixels at the search's zoom, that the spectra's resolution is made for.
EXTENT = 41
#: The spectra have this many frequencies round the circle, and this many each way are used.
PERIOD, BAND = 96, 21
#: In radians per pixel. Below it, a cell holds too few periods to say anything.
LOWEST = 0.12
#: The lags of the smooth spectrum that a cell's is divided by before it is resampled.
SMOOTH_LAGS = 9
#: What is smooth has this many harmonics of direction; this many of them change with the radius.
HARMONICS, TILTED_HARMONICS = 7, 2
#: How far a log spectrum may fall and rise from smooth. Higher peaks are the scene's own pattern.
DEEPEST, HIGHEST = -3.0, 0.7
#: The noise's weight in the trust given to a frequency.
NOISE_WEIGHT = 3
#: Over the mean of ``|K|^2``: the floor while all cells count as one, and once each has its own.
POOLED_FLOOR, FLOOR = 0.25, 0.15
#: While they count as one, cells count less from this share of the way to the corners.
POOLING_REACH = 0.5
#: The random starts, and the least and most pixels of their first cosine.
STARTS, SHORTEST, LONGEST = 256, 2.5, 16
#: In each generation, this many of the best paths have this many mutants.
PARENTS, MUTANTS = 16, 96
#: The paths that are given a roll, and those of them that are fitted to the end.
ROLLED, FINISHED = 12, 4
#: Steps of each descent, Adam's first rate in pixels, and the memories of its two means.
STEPS, RATE, MOMENTUM, MEMORY = 24, 0.9, 0.8, 0.95
#: A motion's shifts lie on a grid of at most this side, and are traced in this many instants.
MOST_SIDE, TRACED = 101, 1000


class PathSearch:
    """For blurs of up to about `EXTENT` pixels at one `zoom`, and `limit` at full size.

    Attributes
    ----------
    paths, costs
        (n, 2 or 3, COSINES) amplitudes down, across and of the roll, best first; and for each,
        minus the variance of the log spectra that it explains.
    """

    def __init__(self, scene: Scene, zoom: float, limit: int) -> None:
        self.zoom, self.frame, like = zoom, scene.shape, scene.luma
        self.limit = limit
        self.generator = torch.Generator().manual_seed(0)
        self.cosines = like.new_tensor(_cosines(INSTANTS))
        self.down = (ramp(2 * BAND + 1, like) - BAND) * (2 * math.pi / PERIOD)
        mosaic = Mosaic.of_large_cells(scene, zoom, EXTENT)
        self.shares = mosaic.shares
        middle = like.new_tensor(scene.shape) / 2
        self.levers = (like.new_tensor(mosaic.places) - middle) / middle.norm()
        power, noise = map(torch.stack, zip(*map(_band, mosaic.scenes), strict=True))
        radius = torch.hypot(self.down[:, None], self.down[BAND:]).flatten()
        inside = (radius > LOWEST) & (radius < self.down[-1])
        self.trust = inside / (1 + NOISE_WEIGHT * noise.median(0).values) / (radius + 0.3).sqrt()
        self.trust /= self.trust.norm()
        angle = torch.atan2(self.down[:, None], self.down[BAND:]).flatten()
        self.smooth = torch.linalg.qr(_smooth_basis(radius, angle) * self.trust[:, None]).Q
        detail = self._detail(power.log()) / self.trust.clamp_min(1e-12)
        self.spectra = self._detail(detail.clamp(DEEPEST, HIGHEST))
        near = self.shares * (-self.levers.square().sum(1) / POOLING_REACH**2).exp()
        self.pooled = near @ self.spectra / near.sum()

        sizes = like.new_tensor(np.geomspace(SHORTEST, LONGEST, STARTS))[:, None, None]
        starts = self._normal(STARTS, 2, COSINES) * sizes / (ramp(COSINES, like) + 1).sqrt()
        self.paths, self.costs = _descend(starts, self._pooled_cost, STEPS // 2)
        self.paths, self.costs = _descend(self.paths[: STARTS // 4], self._pooled_cost, STEPS)

    def evolve(self) -> None:
        """One generation. False minima are mostly the right stretches in the wrong order."""
        parents, costs = self.paths[:PARENTS], self.costs[:PARENTS]
        mutants, own = _descend(self._mutants(parents), self._pooled_cost, STEPS)
        self.costs, order = torch.cat([costs, own]).sort(stable=True)
        self.paths = torch.cat([parents, mutants])[order]

    def finish(self) -> Motion:
        """The best path, once the leaders have been fitted to each cell with a roll."""
        paths, _ = _descend(pad(self.paths[:ROLLED], (0, 0, 0, 1)), self._cost, STEPS)
        self.paths, self.costs = _descend(paths[:FINISHED], self._cost, STEPS)
        poses = self.paths[0].numpy(force=True)[[2, 0, 1]] @ _cosines(TRACED) / self.zoom
        poses *= min(1, (self.limit - 1) / (np.ptp(poses[1:], axis=1).max() + 1e-9))
        pitch = max(1.0, 2 * float(np.abs(poses).max()) / MOST_SIDE)
        return Motion(_exposure(poses / pitch), pitch, frame=self.frame)

    def _pooled_cost(self, paths: Tensor) -> Tensor:
        down, across = (paths @ self.cosines).unbind(1)
        return self._unexplained(down, across, self.pooled, POOLED_FLOOR)

    def _cost(self, paths: Tensor) -> Tensor:
        down, across, roll = (paths @ self.cosines)[:, None].unbind(2)
        down, across = down + roll * self.levers[:, 1:], across - roll * self.levers[:, :1]
        return self._unexplained(down, across, self.spectra, FLOOR) @ self.shares

    def _unexplained(self, down: Tensor, across: Tensor, spectra: Tensor, floor: float) -> Tensor:
        """For (..., INSTANTS) places. The sum over them is a product of rows and columns."""
        rows, columns = (
            down[..., None, :] * self.down[:, None],
            across[..., None] * self.down[BAND:],
        )
        waves, cosine, sine = torch.cat([rows.cos(), rows.sin()], -1), columns.cos(), columns.sin()
        real, imaginary = (
            waves @ torch.cat([cosine, -sine], -2),
            waves @ torch.cat([sine, cosine], -2),
        )
        gain = (real.square() + imaginary.square()).flatten(-2)
        model = self._detail((gain + floor * gain.mean(-1, keepdim=True)).log())
        match = (model * spectra).sum(-1)
        return -match * match.abs() / (model.square().sum(-1) + 1e-5)

    def _detail(self, logs: Tensor) -> Tensor:
        """Weighed by their trust, and without their smooth part."""
        weighed = logs * self.trust
        return weighed - weighed @ self.smooth @ self.smooth.T

    def _mutants(self, parents: Tensor) -> Tensor:
        """Each with one stretch put in reverse order, turned round, both, or made straight."""
        speeds = (parents @ self.cosines).diff().repeat(MUTANTS // len(parents), 1, 1)
        speeds = speeds.where(self._normal(MUTANTS, 1, 1) > 0, -speeds.flip(-1))
        ends = torch.randint(INSTANTS, (MUTANTS, 1, 2), generator=self.generator).sort().values
        ends[::2, :, 0] = 0
        first, last = ends.to(speeds.device).split(1, -1)
        kind = torch.randint(4, (MUTANTS, 1, 1), generator=self.generator).to(speeds.device)
        instants = torch.arange(INSTANTS - 1, device=speeds.device)
        inside = (instants >= first) & (instants < last)
        order = instants.where(~inside | (kind % 2 == 1), first + last - 1 - instants)
        speeds = speeds.take_along_dim(order, -1)
        speeds = speeds.where(~inside | (kind % 3 == 0), -speeds)
        straight = self._normal(MUTANTS, 2, 1) * speeds.std((1, 2), keepdim=True)
        speeds = speeds.where(~inside | (kind < 3), straight)
        return pad(speeds.cumsum(-1), (1, 0)) @ self.cosines.T / self.cosines.square().sum(1)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, dtype=torch.float32).to(self.cosines)


def _cosines(instants: int) -> np.ndarray:
    orders = np.arange(1, COSINES + 1)[:, None]
    return np.cos(np.pi * orders * (np.arange(instants) + 0.5) / instants) / orders**DECAY


def _band(cell: Scene) -> tuple[Tensor, Tensor]:
    """A cell's power at the frequencies that are used, and the noise's share of it."""
    grid, period = fast_shape(tuple(side + EXTENT // 2 for side in cell.shape)), (PERIOD, PERIOD)
    raw = periodogram(cell, grid, even=True) + 1e-30
    raw /= (level := raw.mean())
    lags, side = short_lags(raw, grid, SMOOTH_LAGS, SMOOTH_LAGS / 2), min(PERIOD, *grid) - 1
    fine, smooth = (to_spectrum(lags, each).real.clamp_min(0) + 1e-3 for each in (grid, period))
    detail = to_spectrum(short_lags(raw / fine, grid, side, side / 3), period).real.clamp_min(0.02)
    both = torch.stack([detail * smooth, cell.noise**2 * laplacian(period, raw) / smooth / level])
    power, noise = both.roll(BAND, 1)[:, : 2 * BAND + 1, : BAND + 1].flatten(1)
    return power, noise


def _smooth_basis(radius: Tensor, angle: Tensor) -> Tensor:
    slope = (radius + 0.03).log()
    waves = [
        wave(2 * n * angle) for n in range(1, HARMONICS + 1) for wave in (torch.cos, torch.sin)
    ]
    tilted = [wave * slope for wave in waves[: 2 * TILTED_HARMONICS]]
    return torch.stack([slope**0, slope, slope**2, radius**2, *waves, *tilted], 1)


def _descend(paths: Tensor, cost: Callable[[Tensor], Tensor], steps: int) -> tuple[Tensor, Tensor]:
    """Adam on each path, then the best first. Importing `torch.optim` takes longer than this."""
    mean, square = torch.zeros_like(paths), torch.zeros_like(paths)
    for step in range(1, steps + 1):
        with torch.enable_grad():
            costs = cost(live := paths.detach().requires_grad_())
            (slope,) = torch.autograd.grad(costs.sum(), live)
        mean, square = slope.lerp(mean, MOMENTUM), slope.square().lerp(square, MEMORY)
        rate = RATE * (1 - 0.85 * step / steps) * (1 - MEMORY**step) ** 0.5 / (1 - MOMENTUM**step)
        paths = paths.addcdiv(mean, square.sqrt() + 1e-9, value=-rate)
    costs, order = costs.detach().sort(stable=True)
    return paths[order], costs


def _exposure(poses: np.ndarray) -> np.ndarray:
    """The weights of a motion that visits (3, instants) turns, rows and columns."""
    reaches = np.abs(poses).max(1).astype(int) + 2
    reaches[1:] = reaches[1:].max()
    corners, parts = np.divmod(poses + reaches[:, None], 1)
    weights = np.zeros(2 * reaches + 1)
    for step in np.array([*product((0, 1), repeat=3)])[..., None]:
        shares = np.where(step, parts, 1 - parts).prod(0)
        np.add.at(weights, tuple(corners.astype(int) + step), shares)
    return (weights / weights.sum()).astype(np.float32)
