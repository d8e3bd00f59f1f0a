"""SelfDeblur (Ren, Zhang, Wang, Hu, Zuo, CVPR 2020), in its refined form.

A U-Net turns fixed noise into the sharp image and a perceptron turns fixed noise into the kernel.
Both are trained from random weights until their convolution matches the blurry picture.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, mse_loss

from unblur.blur.convolution import Shape, plane_shape
from unblur.papers.fitting import Checkpoint, Seeded, check_memory, fit, step_decay
from unblur.papers.ssim import ssim
from unblur.papers.stack import Stack
from unblur.papers.task import Estimate, Task
from unblur.settings import SelfDeblurSettings

# The published recipe. Its milestones are fractions here, so that they follow the number of steps.
LEVELS, WIDTH, SKIP_WIDTH, NOISE_CHANNELS = 5, 128, 16, 8
KERNEL_NOISE, KERNEL_HIDDEN = 200, 1000
NOISE_RANGE, JITTER = 0.1, 0.001
STEPS = 5000
IMAGE_RATE, KERNEL_RATE = 0.01, 1e-4
RATE_HALVINGS = 0.4, 0.6, 0.8
SSIM_FROM = 0.2  # mean squared error before this

SMALLEST_SIDE = 2**LEVELS + 1  # leaves the deepest level two pixels, which reflection needs
BYTES_PER_PIXEL = 9000  # peak memory for each pixel of the canvas, as measured


def _block(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, stride, padding=side // 2, padding_mode="reflect"),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.2, inplace=True),
    )


class SkipLevel(nn.Module):
    """One level of the U-Net, with all the levels below it."""

    def __init__(self, inputs: int, below: int) -> None:
        super().__init__()
        self.skip = _block(inputs, SKIP_WIDTH, 1)
        self.down = nn.Sequential(_block(inputs, WIDTH, 3, stride=2), _block(WIDTH, WIDTH, 3))
        if below:
            self.down.append(SkipLevel(WIDTH, below - 1))
        joined = SKIP_WIDTH + WIDTH
        self.up = nn.Sequential(
            nn.BatchNorm2d(joined), _block(joined, WIDTH, 3), _block(WIDTH, WIDTH, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        deep = interpolate(self.down(features), plane_shape(features), mode="bilinear")
        return self.up(torch.cat([self.skip(features), deep], 1))


class SkipNetwork(nn.Module):
    """One sharp picture, (channels, *canvas), from its own noise."""

    def __init__(self, channels: int, canvas: Shape) -> None:
        super().__init__()
        self.canvas = canvas
        sides = (max(side, SMALLEST_SIDE) for side in canvas)
        self.noise = nn.Buffer(NOISE_RANGE * torch.rand(1, NOISE_CHANNELS, *sides))
        self.net = nn.Sequential(
            SkipLevel(NOISE_CHANNELS, LEVELS - 1), nn.Conv2d(WIDTH, channels, 1)
        )

    def forward(self, jitter: torch.Generator | None) -> Tensor:
        noise: Tensor = self.noise
        if jitter is not None:
            noise = noise + JITTER * noise.new_empty(noise.shape).normal_(generator=jitter)
        logits = self.net(noise.contiguous(memory_format=torch.channels_last))
        return logits[0, :, : self.canvas[0], : self.canvas[1]].sigmoid()


class KernelPerceptron(nn.Module):
    """A kernel from its own noise. The softmax keeps it positive, with a sum of 1."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.noise = nn.Buffer(NOISE_RANGE * torch.rand(KERNEL_NOISE))
        self.net = nn.Sequential(
            nn.Linear(KERNEL_NOISE, KERNEL_HIDDEN),
            nn.ReLU(),
            nn.Linear(KERNEL_HIDDEN, side * side),
            nn.Softmax(0),
            nn.Unflatten(0, (side, side)),
        )

    def forward(self) -> Tensor:
        return self.net(self.noise)


def selfdeblur(task: Task, settings: SelfDeblurSettings) -> Estimate:
    """Fit an image generator to each picture and, unless it is given, one kernel to them all."""
    stack, steps = Stack.of(task), task.steps or STEPS
    check_memory(BYTES_PER_PIXEL * len(task.blurry) * math.prod(stack.canvas))
    with Seeded(task.seed):
        images = nn.ModuleList(SkipNetwork(len(each), stack.canvas) for each in task.blurry)
        kernels = nn.ModuleList([KernelPerceptron(task.kernel_size)] if task.kernel is None else [])
    model = nn.ModuleList([images, kernels]).to(stack.blurry.device)

    def generate(jitter: torch.Generator | None) -> tuple[Tensor, Tensor]:
        kernel = kernels[0]() if task.kernel is None else task.kernel
        return kernel, torch.cat([image(jitter) for image in images])

    def loss(step: int, jitter: torch.Generator) -> tuple[Tensor, Tensor]:
        kernel, sharp = generate(jitter)
        blurred = stack.blur(kernel)(sharp)
        if step < SSIM_FROM * steps:
            return mse_loss(blurred, stack.blurry), kernel
        return 1 - ssim(blurred, stack.blurry), kernel

    optimiser = torch.optim.Adam(images.parameters(), IMAGE_RATE)
    optimiser.add_param_group({"params": kernels.parameters(), "lr": KERNEL_RATE})
    fit(
        model,
        optimiser,
        loss,
        steps=steps,
        schedule=step_decay(0.5, *RATE_HALVINGS),
        seed=task.seed,
        report=task.report,
        checkpoint=Checkpoint.of(task, settings),
    )
    with torch.no_grad():
        return stack.estimate(*generate(None))
