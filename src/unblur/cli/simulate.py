"""`unblur simulate`: blur sharp pictures in a known way."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unblur.cli.terminal import say
from unblur.disk import WriteGuard, guarded, together
from unblur.errors import InputError
from unblur.leftovers import remove_leftovers

if TYPE_CHECKING:
    from unblur.bench.synthetic import Camera
    from unblur.files.picture import Pixels

#: Pixels of shake where no blur is named: plain to see, and in the range of Levin's kernels.
DEFAULT_SHAKE = 15.0
DEFAULT_DIGITS = 200
#: The folders within a benchmark.
_PARTS = ("blurry", "sharp", "kernels")

app = typer.Typer(add_completion=False)


def _blur(metavar: str, help: str) -> typer.models.OptionInfo:
    panel = "Blurs (each may be repeated; several make a benchmark folder)"
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


@app.command()
def simulate(
    inputs: Annotated[
        list[Path], typer.Argument(help="Sharp pictures, folders of them, or MNIST's idx file.")
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="The blurry picture, or a benchmark folder. By default photo_blurred.png.",
        ),
    ] = None,
    shake: Annotated[
        list[float] | None,
        _blur("PX", f"Camera shake of this extent. By default {DEFAULT_SHAKE:g}."),
    ] = None,
    motion: Annotated[
        list[str] | None, _blur("PX[@ANGLE]", "Straight motion, in degrees anticlockwise of level.")
    ] = None,
    defocus: Annotated[list[float] | None, _blur("PX", "A disc of this diameter.")] = None,
    gaussian: Annotated[list[float] | None, _blur("SIGMA", "A Gaussian, in pixels.")] = None,
    kernel: Annotated[
        list[Path] | None, _blur("PATH", "A kernel file, or a folder of them.")
    ] = None,
    noise: Annotated[float, typer.Option(help="Gaussian noise; 0.01 is 1% of white.")] = 0.0,
    gamma: Annotated[float, typer.Option(help="Blur image ** gamma; 2.2 is like a camera.")] = 1.0,
    exposure: Annotated[
        float, typer.Option(help="Multiply the light first, so that highlights clip.")
    ] = 1.0,
    jpeg: Annotated[
        int | None, typer.Option(min=1, max=100, metavar="QUALITY", help="Save as JPEG.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="Digits to take from MNIST.")] = DEFAULT_DIGITS,
    seed: Annotated[int, typer.Option(min=0, help="Seeds shakes, noise and digits.")] = 0,
    save_kernel: Annotated[Path | None, typer.Option(help="Save one picture's kernel.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace outputs.")] = False,
) -> None:
    """Blur one sharp picture, or make a benchmark folder of every picture with every blur."""
    from unblur.bench.digits import is_idx
    from unblur.bench.synthetic import Camera, Subject, digit_subjects, write_benchmark
    from unblur.blur.psf import clean_kernel
    from unblur.files import read, read_kernel

    camera = Camera(gamma, noise, exposure, jpeg)
    sources, kernel_files = _expanded(inputs), _expanded(kernel or [], ".npy")
    if not (shake or motion or defocus or gaussian or kernel):
        shake = [DEFAULT_SHAKE]
    kernels = _made(shake or [], motion or [], defocus or [], gaussian or [], seed)
    kernels += [(file.stem, clean_kernel(read_kernel(file)).numpy()) for file in kernel_files]
    guard = WriteGuard(tuple(sources), tuple(kernel_files), overwrite)
    digits = any(map(is_idx, sources))
    several = digits or len(sources) > 1 or inputs[0].is_dir() or len(kernels) > 1
    if not (several or (output and (output.endswith(("/", "\\")) or Path(output).is_dir()))):
        _one(sources[0], output, kernels[0][1], save_kernel, camera, seed, guard)
        return

    if save_kernel:
        raise typer.BadParameter("--save-kernel is for one picture; a benchmark has kernels/.")
    if digits and len(sources) > 1:
        raise typer.BadParameter("An idx file must be the only input.")
    folder = _benchmark_folder(output, [*sources, *kernel_files], overwrite)
    subjects = (
        digit_subjects(sources[0], count, len(kernels), seed)
        if digits
        else (Subject(source.stem, read(source), range(len(kernels))) for source in sources)
    )
    remove_leftovers(folder / name for name in ("", *_PARTS))
    with guarded(guard):
        written = write_benchmark(folder, subjects, kernels, camera, seed)
    say(f"Wrote {written} cases to {folder}")


def _one(
    source: Path,
    output: str | None,
    kernel: Pixels,
    save_kernel: Path | None,
    camera: Camera,
    seed: int,
    guard: WriteGuard,
) -> None:
    from unblur.bench.synthetic import lossless_suffix
    from unblur.files import read, write_kernel
    from unblur.files.formats import format_named
    from unblur.files.kernels import check_kernel_name

    picture = read(source)
    suffix = ".jpg" if camera.jpeg else lossless_suffix(picture)
    path = Path(output) if output else source.with_name(f"{source.stem}_blurred{suffix}")
    if format_named(path) != "jpeg" and camera.jpeg:
        raise typer.BadParameter(f"With --jpeg the output must be a .jpg, not {path.name}.")
    if save_kernel:
        check_kernel_name(save_kernel)
        if save_kernel.resolve() == path.resolve():
            raise typer.BadParameter("The picture and its kernel need different names.")
    targets = [path, *([save_kernel] if save_kernel else [])]
    for target in targets:
        guard.check(target)
    remove_leftovers(target.parent for target in targets)
    with guarded(guard), together():
        losses = camera.shoot(path, picture, kernel, (seed,))
        if save_kernel:
            write_kernel(save_kernel, kernel, picture)
    for loss in losses:
        say(f"Note: {loss}")
    say(f"Wrote {path}")


def _benchmark_folder(output: str | None, inputs: Sequence[Path], overwrite: bool) -> Path:
    from unblur.bench.cases import CASES_FILE
    from unblur.files.formats import is_picture_name

    if not output or Path(output).is_file() or is_picture_name(Path(output)):
        raise typer.BadParameter("Several pictures or blurs make a benchmark: give -o FOLDER.")
    folder = Path(output)
    for part in (folder / name for name in (CASES_FILE, *_PARTS)):
        if any(file.resolve().is_relative_to(part.resolve()) for file in inputs):
            raise InputError(f"{part} holds inputs, which are never overwritten. Give another -o.")
        if part.resolve().exists() and not overwrite:
            raise InputError(f"{part} exists. Add --overwrite to replace the benchmark.")
    return folder


def _expanded(paths: Sequence[Path], *other_suffixes: str) -> list[Path]:
    """Each file, and the pictures directly within each folder."""
    from unblur.files.formats import is_picture_name

    files = []
    for path in paths:
        within = [
            file
            for file in sorted(path.glob("[!.]*"))
            if is_picture_name(file) or file.suffix.lower() in other_suffixes
        ]
        if path.is_dir() and not within:
            raise InputError(f"There are no pictures in {path}.")
        files += within or [path]
    return files


def _made(
    shakes: list[float], motions: list[str], discs: list[float], sigmas: list[float], seed: int
) -> list[tuple[str, Pixels]]:
    from unblur.blur import simulate as make

    kernels = [(f"shake{px:g}", make.shake_kernel(px, (seed, n))) for n, px in enumerate(shakes)]
    for motion in motions:
        try:
            length, angle = map(float, motion.split("@") if "@" in motion else (motion, "0"))
        except ValueError:
            raise typer.BadParameter(f"--motion is like 15 or 15@30, not {motion!r}.") from None
        kernels.append((f"motion{length:g}at{angle:g}", make.motion_kernel(length, angle)))
    kernels += [(f"defocus{px:g}", make.defocus_kernel(px)) for px in discs]
    return kernels + [(f"gaussian{sigma:g}", make.gaussian_kernel(sigma)) for sigma in sigmas]
