"""The camera's path as one smooth curve, from the `Fringes` of the frame's cells.

The path is a sum of a few cosines, so it cannot fall into pieces or take up the pattern of a page
or a wall, as a free kernel can. Gupta, Joshi, Zitnick, Cohen and Curless (2010) also describe a
shake by its time along one curve.

A spectrum cannot tell a path from its reflection in the origin: that is left to the caller.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.kernels import ramp
from unblur.blur.motion import Motion
from unblur.estimate.fringes import EXTENT, Fringes, cell_spectrum
from unblur.observe.mosaic import Mosaic
from unblur.observe.scene import Scene

#: The cosines of a path, how fast they fall, and the instants at which it is sampled.
COSINES, DECAY, INSTANTS = 8, 1.3, 32
#: The frequencies each way that are used. Fewer are cheaper, and have wider minima.
NARROW, WIDE = 16, 29
#: Over the mean of ``|K|^2``: the floor while all cells count as one, and once each has its own.
POOLED_FLOOR, FLOOR = 0.25, 0.15
#: While they count as one, cells count less from this share of the way to the corners.
POOLING_REACH = 0.5
#: The random starts, and the least and most pixels of their first cosine.
STARTS, SHORTEST, LONGEST = 256, 2.5, 16
#: In each generation, this many of the best paths have this many mutants.
PARENTS, MUTANTS = 16, 96
#: One path in this many goes on from the narrow band to the wide one.
SIFTING = 4
#: The paths that are given a roll, and those of them that are fitted to the end.
ROLLED, FINISHED = 12, 4
#: Steps of each descent, Adam's first rate in pixels, and the memories of its two means.
STEPS, RATE, MOMENTUM, MEMORY = 12, 0.9, 0.8, 0.95
#: A motion's shifts lie on a grid of at most this side, and are traced in this many instants.
MOST_SIDE, TRACED = 101, 1000

#: From paths to their costs, and the slopes of those.
Cost = Callable[[Tensor], tuple[Tensor, Tensor]]


class PathSearch:
    """For blurs of up to about `EXTENT` pixels at one `zoom`, and `limit` at full size.

    With a search `before` it, some starts descend from that one's best: most, at another zoom.

    Attributes
    ----------
    paths, costs
        (n, 2, COSINES) amplitudes down and across, best first; and for each,
        minus the variance of the log spectra that it explains.
    """

    paths: Tensor
    costs: Tensor

    def __init__(
        self, scene: Scene, zoom: float, limit: int, before: "PathSearch | None" = None
    ) -> None:
        self.zoom, self.frame, like = zoom, scene.shape, scene.luma
        self.limit = limit
        self.generator: torch.Generator = (
            before.generator if before else torch.Generator().manual_seed(0)
        )
        self.cosines = like.new_tensor(_cosines(INSTANTS))
        mosaic = Mosaic.of_large_cells(scene, zoom, EXTENT)
        self.shares = mosaic.shares
        middle = like.new_tensor(scene.shape) / 2
        down, across = ((like.new_tensor(mosaic.places) - middle) / middle.norm()).T
        self.levers = torch.stack([across, -down])
        spectra = torch.stack([*map(cell_spectrum, mosaic.scenes)])
        narrow, self.fringes = (Fringes.of(spectra, count) for count in (NARROW, WIDE))
        near = self.shares * (-self.levers.square().sum(0) / POOLING_REACH**2).exp()
        self.rough, self.fine = (
            partial(self._pooled_cost, replace(each, cells=near[None] @ each.cells / near.sum()))
            for each in (narrow, self.fringes)
        )
        sizes = like.new_tensor(np.geomspace(SHORTEST, LONGEST, STARTS))[:, None, None]
        starts = self._normal(STARTS, 2, COSINES) * sizes / (ramp(COSINES, like) + 1).sqrt()
        if before is not None:
            inherited = before.paths[:PARENTS] * (zoom / before.zoom)
            starts = torch.cat(
                [
                    inherited,
                    self._mutants(inherited),
                    starts[:: 1 if zoom == before.zoom else SIFTING],
                ]
            )
        self.paths, self.costs = self._settle(starts)

    def evolve(self) -> None:
        """One generation. False minima are mostly the right stretches in the wrong order."""
        parents, costs = self.paths[:PARENTS], self.costs[:PARENTS]
        mutants, own = self._settle(self._mutants(parents))
        self.costs, order = torch.cat([costs, own]).sort(stable=True)
        self.paths = torch.cat([parents, mutants])[order]

    def finish(self) -> Motion:
        """The best path, once the leaders have been fitted to each cell with a roll."""
        paths, _ = _descend(pad(self.paths[:ROLLED], (0, 0, 0, 1)), self._cost, STEPS)
        paths, _ = _descend(paths[:FINISHED], self._cost, 2 * STEPS)
        poses = paths[0].numpy(force=True)[[2, 0, 1]] @ _cosines(TRACED) / self.zoom
        poses *= min(1, (self.limit - 1) / (np.ptp(poses[1:], axis=1).max() + 1e-9))
        pitch = max(1.0, 2 * float(np.abs(poses).max()) / MOST_SIDE)
        return Motion(_exposure(poses / pitch), pitch, frame=self.frame)

    def _settle(self, paths: Tensor) -> tuple[Tensor, Tensor]:
        """All of them on the low frequencies, and then the best on more."""
        paths, _ = _descend(paths, self.rough, STEPS)
        return _descend(paths[: len(paths) // SIFTING], self.fine, 2 * STEPS)

    def _pooled_cost(self, fringes: Fringes, paths: Tensor) -> tuple[Tensor, Tensor]:
        places = (paths @ self.cosines).transpose(0, 1)[:, :, None]
        costs, slopes = fringes.unexplained(places, POOLED_FLOOR)
        return costs[:, 0], slopes[:, :, 0].transpose(0, 1) @ self.cosines.T

    def _cost(self, paths: Tensor) -> tuple[Tensor, Tensor]:
        poses, levers = (paths @ self.cosines).transpose(0, 1), self.levers[:, None, :, None]
        places = torch.addcmul(poses[:2, :, None], poses[2, :, None], levers)
        costs, slopes = self.fringes.unexplained(places, FLOOR)
        slopes = self.shares @ torch.cat([slopes, (slopes * levers).sum(0, keepdim=True)])
        return costs @ self.shares, slopes.transpose(0, 1) @ self.cosines.T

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


def _descend(paths: Tensor, cost: Cost, steps: int) -> tuple[Tensor, Tensor]:
    """Adam on each path, then the best first. Importing `torch.optim` takes longer than this."""
    mean, square = torch.zeros_like(paths), torch.zeros_like(paths)
    for step in range(1, steps + 1):
        costs, slope = cost(paths)
        mean, square = slope.lerp(mean, MOMENTUM), slope.square().lerp(square, MEMORY)
        rate = RATE * (1 - 0.85 * step / steps) * (1 - MEMORY**step) ** 0.5 / (1 - MOMENTUM**step)
        paths = paths.addcdiv(mean, square.sqrt() + 1e-9, value=-rate)
    costs, order = costs.sort(stable=True)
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
