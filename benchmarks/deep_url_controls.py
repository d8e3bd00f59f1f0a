"""Deep-URL with a part taken away, on the quick cases of a grey benchmark folder, one at a time.

    python benchmarks/deep_url_controls.py levin

docs/methods/deep-url.md explains the rows.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from unblur.bench.cases import read_cases
from unblur.bench.metrics import score_picture
from unblur.bench.scoring import read_colours
from unblur.errors import InputError
from unblur.papers.deep_url import RATE, RATE_CUTS, UnfoldedNetwork, total_variation
from unblur.papers.fitting import Seeded, fit, step_decay
from unblur.papers.ssim import ssim
from unblur.papers.stack import Stack
from unblur.papers.task import Task

LAYERS = 5
PAPER_TV_WEIGHT = 0.1


class PrintedNetwork(nn.Module):
    """Equations 5a and 5b and Algorithm 1, with nothing repaired."""

    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self.stack, side = stack, stack.task.kernel_size
        self.kernel_weights = nn.Parameter(torch.rand(LAYERS, side, side))
        self.image_weights = nn.Parameter(torch.rand(LAYERS, 1, *stack.canvas))
        self.sharp = torch.rand(1, *stack.canvas)

    def forward(self) -> tuple[Tensor, Tensor]:
        x, y = self.sharp, self.stack.blurry
        for wh, wx in zip(self.kernel_weights, self.image_weights, strict=True):
            blur = self.stack.blur(wh)
            h = torch.sigmoid(blur.kernel_adjoint(x, y / blur(x).relu())[0].relu() * wh)
            blur = self.stack.blur(h)
            x = torch.sigmoid(blur.adjoint(y / blur(wx).relu()).relu() * wx)
        self.sharp = x.detach()
        return h, x


def trained_as_printed(stack: Stack, epochs: int) -> tuple[Tensor, Tensor]:
    """Equation 6, by plain RMSprop."""
    network = PrintedNetwork(stack)

    def loss(*_: object) -> tuple[Tensor, Tensor]:
        kernel, sharp = network()
        prior = PAPER_TV_WEIGHT * total_variation(sharp)
        return prior - ssim(stack.blur(kernel)(sharp), stack.blurry), kernel

    optimiser = torch.optim.RMSprop(network.parameters(), RATE)
    fit(network, optimiser, loss, steps=epochs, schedule=step_decay(0.1, *RATE_CUTS))
    return network()


@torch.no_grad()
def control(name: str, stack: Stack, epochs: int) -> tuple[Tensor, Tensor]:
    """The kernel and the sharp canvas of one row."""
    if name == "printed":
        with Seeded(0):
            return trained_as_printed(stack, epochs)
    network = UnfoldedNetwork(stack, LAYERS)
    if name == "untrained":
        for _ in range(epochs):
            network()
    return network.kernel, network.sharp


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=250)
    options = parser.parse_args()
    torch.set_flush_denormal(True)  # the printed layers' gradients underflow, which is slow
    for name in ("start", "untrained", "printed"):
        scores = []
        for case in read_cases(options.folder, quick=True):
            pixels = read_colours(case.blurry)
            blurry = torch.tensor(pixels / np.iinfo(pixels.dtype).max).float().movedim(-1, 0)
            stack = Stack.of(Task((blurry,), (torch.ones_like(blurry),), case.kernel_size))
            try:
                (sharp,) = stack.estimate(*control(name, stack, options.epochs)).sharp
            except InputError as error:
                print(f"{name}: {case.name} is left out. {error}")
                continue
            score = score_picture(sharp[0].numpy(), read_colours(case.sharp), border=case.border)
            scores.append((score.psnr, score.ssim))
        print("{:13} {:5.2f} dB  SSIM {:.3f}".format(name, *np.mean(scores, 0)), flush=True)


if __name__ == "__main__":
    main()
