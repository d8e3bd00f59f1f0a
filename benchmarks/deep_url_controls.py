"""Deep-URL with a part taken away, on a grey benchmark folder, in batches that share a kernel.

    python benchmarks/deep_url_controls.py levin no-steps
    python benchmarks/deep_url_controls.py levin no-steps --epochs 400

docs/methods/deep-url.md explains the controls.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from unblur.bench.cases import read_cases
from unblur.bench.metrics import score_picture
from unblur.bench.run import _batches
from unblur.bench.scoring import read_colours
from unblur.errors import InputError
from unblur.papers.deep_url import BLIND_EPOCHS, WITHOUT_STEPS, Schedule, gradient_lengths, train
from unblur.papers.fitting import Seeded, fit, step_decay
from unblur.papers.ssim import ssim
from unblur.papers.stack import Stack
from unblur.papers.task import Estimate, Task

# The paper's settings. The rate is cut to a tenth at these fractions of the epochs.
BATCH, LAYERS, TV_WEIGHT, RATE, RATE_CUTS = 4, 5, 0.1, 0.1, (0.4, 0.6)


class PrintedNetwork(nn.Module):
    """Equations 5a and 5b and Algorithm 1, with nothing repaired."""

    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self.stack, side = stack, stack.task.kernel_size
        self.kernel_weights = nn.Parameter(torch.rand(LAYERS, side, side))
        self.image_weights = nn.Parameter(torch.rand(LAYERS, len(stack.blurry), *stack.canvas))
        self.sharp = torch.rand(len(stack.blurry), *stack.canvas)

    def forward(self) -> tuple[Tensor, Tensor]:
        x, y = self.sharp, self.stack.blurry
        for wh, wx in zip(self.kernel_weights, self.image_weights, strict=True):
            blur = self.stack.blur(wh)
            h = torch.sigmoid(blur.kernel_adjoint(x, y / blur(x).relu()).mean(0).relu() * wh)
            blur = self.stack.blur(h)
            x = torch.sigmoid(blur.adjoint(y / blur(wx).relu()).relu() * wx)
        self.sharp = x.detach()
        return h, x


def train_as_printed(task: Task) -> Estimate:
    """Equation 6, by plain RMSprop."""
    stack = Stack.of(task)
    with Seeded(0):
        network = PrintedNetwork(stack)

    def loss(*_: object) -> tuple[Tensor, Tensor]:
        kernel, sharp = network()
        prior = TV_WEIGHT * gradient_lengths(sharp).mean()
        return prior - ssim(stack.blur(kernel)(sharp), stack.blurry), kernel

    optimiser = torch.optim.RMSprop(network.parameters(), RATE)
    steps = task.steps or BLIND_EPOCHS
    fit(network, optimiser, loss, steps=steps, schedule=step_decay(0.1, *RATE_CUTS))
    with torch.no_grad():
        kernel, sharp = network()
    if not sharp.isfinite().all():
        raise InputError("The fit diverged at its last step.")
    return stack.estimate(kernel, sharp)


CONTROLS = {
    "no-steps": lambda task: train(task, WITHOUT_STEPS),
    "untrained": lambda task: train(task, Schedule(LAYERS, image_rate=0, kernel_rate=0)),
    "printed": train_as_printed,
}


def read_planes(path: Path) -> Tensor:
    pixels = read_colours(path)
    return torch.tensor(pixels / np.iinfo(pixels.dtype).max).float().movedim(-1, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("control", choices=CONTROLS)
    parser.add_argument("--epochs", type=int)
    options = parser.parse_args()
    torch.set_flush_denormal(True)  # the printed layers' gradients underflow, which is slow
    rows = []
    for cases in _batches(read_cases(options.folder), BATCH):
        blurry = tuple(read_planes(case.blurry) for case in cases)
        masks = tuple(map(torch.ones_like, blurry))
        task = Task(blurry, masks, cases[0].kernel_size, steps=options.epochs)
        start = time.process_time()
        try:
            estimate = CONTROLS[options.control](task)
        except InputError as error:
            print(f"The batch of {cases[0].name} is left out. {error}")
            continue
        seconds = time.process_time() - start
        for case, sharp in zip(cases, estimate.sharp, strict=True):
            score = score_picture(sharp.clamp(0, 1), read_colours(case.sharp), border=case.border)
            rows.append((score.psnr, score.ssim, seconds))
    if rows:
        print("{:.2f} dB  SSIM {:.3f}  {:.1f} CPU s a batch".format(*np.mean(rows, 0)))


if __name__ == "__main__":
    main()
