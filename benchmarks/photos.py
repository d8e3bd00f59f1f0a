"""Blur sharp photos as cameras do, deblur them with no option, and print the gains in dB.

    python benchmarks/photos.py one.png two.jpg --only shake,defocus

docs/benchmarks.md describes the cases.
"""

import argparse
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

import unblur
from unblur.bench.metrics import score_picture
from unblur.blur.simulate import defocus_kernel, degrade, shake_kernel
from unblur.files import read
from unblur.settings import DEFAULT_METHOD

#: The kernel size given in the `exact` case.
GENEROUS = 61


@dataclass(frozen=True)
class Case:
    blur: str = "shake"
    noise: float = 0.01
    quality: int | None = None
    exposure: float = 1.0
    gamma: float = 2.2


CASES = {
    "shake": Case(),
    "jpeg90": Case(quality=90),
    "noisy": Case(noise=0.03),
    "jpeg70": Case(quality=70),
    "lights": Case(exposure=2.5),
    "defocus": Case("defocus"),
    "sharp": Case("none", noise=0),
    "exact": Case(noise=0.004, gamma=1),
}


def photographed(
    sharp: np.ndarray, case: Case, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The 8-bit blurry picture, and its kernel."""
    if case.blur == "shake":
        kernel = shake_kernel(int(random.integers(13, 46)), random)
    else:
        kernel = defocus_kernel(2 * random.uniform(3, 7) if case.blur == "defocus" else 1)
    light = {"gamma": case.gamma, "exposure": case.exposure}
    blurry = np.rint(255 * degrade(sharp, kernel, noise=case.noise, seed=random, **light))
    blurry = blurry.astype(np.uint8)
    if case.quality:
        file = io.BytesIO()
        Image.fromarray(blurry).save(file, "JPEG", quality=case.quality)
        blurry = np.array(Image.open(file))
    return blurry, kernel


def gain(sharp: np.ndarray, name: str, method: str, seed: list[int]) -> tuple[float, str]:
    """Over the input. For `exact`, over the true kernel's result; for `sharp`, the PSNR itself."""
    case = CASES[name]
    blurry, kernel = photographed(sharp, case, np.random.default_rng(seed))
    truth = (sharp * case.exposure ** (1 / case.gamma)).clip(0, 1)
    result = unblur.deblur(blurry, method, kernel_size=GENEROUS if name == "exact" else None)
    before = unblur.deblur(blurry, kernel=kernel).image if name == "exact" else blurry
    score = score_picture(result.image, truth, before)
    return score.psnr if name == "sharp" else score.isnr, f"{result.status} {result.gamma}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photos", type=Path, nargs="+", help="sharp, 8-bit, grey or RGB")
    parser.add_argument("--only", default=",".join(CASES), help=",".join(CASES))
    parser.add_argument("--method", default=DEFAULT_METHOD)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.only.split(","):
        gains = []
        for at, path in enumerate(options.photos):
            seed = [options.seed, list(CASES).index(name), at]
            figure, verdict = gain(read(path).pages[0].squeeze() / 255, name, options.method, seed)
            gains.append(figure)
            print(f"  {name:8} {path.name:24} {figure:7.2f}  {verdict}", flush=True)
        print(f"{name:10} mean {np.mean(gains):.2f}, worst {min(gains):.2f}", flush=True)


if __name__ == "__main__":
    main()
