"""3-D deconvolution beside scikit-image's Richardson-Lucy and RedLionfish's CPU path.

    pip install --no-deps RedLionfish
    python benchmarks/stacks.py peers [--seed N] [--files DATA PSF TRUTH]
    python benchmarks/stacks.py size 64 1024 1024 [--steps N]

`peers` gives the others every help: the true background is taken off for them, and each is stopped
at its best step, which takes the truth to know. Everything runs on one thread, in CPU seconds.
"""

import argparse
import resource
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import tifffile
import torch
from scipy import ndimage, signal

import unblur
from unblur.blur.optics import Widefield

OPTICS = Widefield(aperture=1.2, index=1.333, wavelength=520, pixel=110, step=300)
SHAPE, PSF_SHAPE = (32, 192, 192), (32, 48, 48)
#: Counts: the camera's offset, its read noise, and the brightest blurred voxel.
OFFSET, READ_NOISE, PEAK = 100, 2, 2000
PEER_STEPS = [5 * 2**n for n in range(9)]
OWN_STEPS = [1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128]


class Run(NamedTuple):
    error: float
    seconds: float
    steps: int | None


def specimen(kind: str, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Light on a grid. Only a `cell` lies wholly inside it."""
    light = np.zeros(shape)
    if kind == "spots":
        count = light.size // 3000
        light[tuple(rng.integers(0, shape, (count, 3)).T)] = rng.uniform(0.2, 1, count)
    elif kind == "filaments":
        for _ in range(light.size // 15000):
            heading = ndimage.gaussian_filter1d(rng.normal(size=(300, 3)), 25, 0) * [0.3, 1, 1]
            heading /= 2 * np.linalg.norm(heading, axis=1, keepdims=True)
            path = rng.uniform(0, shape) + heading.cumsum(0)
            light += np.histogramdd(path, shape, [(0, side) for side in shape])[0]
    else:
        places = np.indices(shape).T - np.array(shape) / 2
        radius = np.linalg.norm(places / np.array(SHAPE) / [0.3, 0.4, 0.33], axis=-1).T
        texture = ndimage.gaussian_filter(rng.normal(size=shape), (1, 2, 2))
        light = (radius < 1) * np.exp(0.6 * texture / texture.std()) + (abs(radius - 1) < 0.04)
    return ndimage.gaussian_filter(light, (0.5, 0.8, 0.8))


def simulate(kind: str, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A stack cut from a larger specimen, its PSF, and the truth without the offset."""
    rng, psf = np.random.default_rng(seed), OPTICS.kernel(PSF_SHAPE).numpy()[1:-1]
    light = specimen(kind, tuple(np.add(SHAPE, psf.shape) - 1), rng)
    blurred = signal.fftconvolve(light, psf, "valid").clip(0)
    scale = PEAK / blurred.max()
    stack = rng.poisson(scale * blurred) + rng.normal(OFFSET, READ_NOISE, SHAPE)
    inside = tuple(slice(side // 2, -(side // 2)) for side in psf.shape)
    return stack.astype(np.float32), psf, scale * light[inside]


def compare(name: str, stack: np.ndarray, psf: np.ndarray, truth: np.ndarray, offset: int) -> None:
    """Print one row for each program."""
    from RedLionfishDeconv import doRLDeconvolutionFromNpArrays
    from skimage.restoration import richardson_lucy

    def runs(solve: Callable, counts: Iterable[int | None]) -> Iterator[Run]:
        for steps in counts:
            start = time.process_time()
            result = solve(steps)
            seconds = time.process_time() - start
            yield Run(np.linalg.norm(result - truth) / np.linalg.norm(truth), seconds, steps)

    def best(solve: Callable) -> Run:
        tried: list[Run] = []
        for run in runs(solve, PEER_STEPS):
            tried.append(run)
            if run.error > min(tried).error:
                break
        return min(tried)

    def own(steps: int | None) -> np.ndarray:
        return unblur.deblur(stack, kernel=blur, steps=steps, device="cpu").image - offset

    light, kernel = (stack - offset).clip(1e-3), psf / psf.sum()
    blur = unblur.deblur(stack, kernel=psf, steps=1, device="cpu").blur
    rows = {
        "scikit-image": best(lambda n: richardson_lucy(light, kernel, n, clip=False)),
        "RedLionfish": best(
            lambda n: doRLDeconvolutionFromNpArrays(light, kernel, niter=n, method="cpu")
        ),
    }
    rival = min(rows.values())
    for run in runs(own, OWN_STEPS):
        if run.error <= rival.error:
            rows["unblur, to match"] = run
            break
    rows["unblur, by itself"] = next(runs(own, [None]))
    print(f"{name}: the input's error is {next(runs(lambda _: light, [0])).error:.3f}")
    for program, (error, seconds, steps) in rows.items():
        figures = f"{seconds:6.2f} s  {seconds / rival.seconds:5.2f} of the better peer's"
        print(f"  {program:18} error {error:.3f}  {figures}  steps {steps or 'by the noise'}")


def measure_size(shape: tuple[int, ...], steps: int | None) -> None:
    """Print the time and the peak memory for a 16-bit stack with the largest computed PSF."""
    block = simulate("filaments", 0)[0].astype(np.uint16)
    stack = np.pad(block, [(0, n) for n in np.subtract(shape, SHAPE)], "symmetric")
    start = time.process_time()
    result = unblur.deblur(stack, kernel=OPTICS.kernel(shape), steps=steps, device="cpu")
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{shape} with a PSF of {result.kernel.shape}: {seconds:.1f} s, "
        f"{seconds / stack.size * 1e9:.0f} ns a voxel, {peak / 2**20:.2f} GiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    peers, size = commands.add_parser("peers"), commands.add_parser("size")
    peers.add_argument("--seed", type=int, default=1)
    peers.add_argument("--files", nargs=3, help="TIFF stacks, in place of the simulated ones")
    size.add_argument("shape", type=int, nargs=3)
    size.add_argument("--steps", type=int)
    size.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(getattr(arguments, "threads", 1))
    if arguments.command == "size":
        measure_size(tuple(arguments.shape), arguments.steps)
    elif arguments.files:
        stack, psf, truth = (tifffile.imread(path).astype(np.float32) for path in arguments.files)
        compare(arguments.files[0], stack, psf, truth * stack.sum() / truth.sum(), 0)
    else:
        for kind in ("spots", "filaments", "cell"):
            compare(kind, *simulate(kind, arguments.seed), OFFSET)


if __name__ == "__main__":
    main()
