"""One picture's report: before and after, details, kernels, and how to repeat the run."""

import io
import math
import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from unblur import __version__
from unblur.disk import checksum
from unblur.files import Picture, write_blurs
from unblur.files.picture import Pixels
from unblur.files.stack import z_stacks
from unblur.report.display import Look, Shown, data_url, encode, show_kernel, shrunk
from unblur.report.document import badge, text, write_document
from unblur.report.parts import outlines
from unblur.report.volumes import projections, residual, residual_views
from unblur.result import Part, Region, Result

#: Pixels along the longer side of the whole-frame views, which keeps a report near 1 MB.
OVERVIEW_SIDE = 1400
#: Pixels along a side of a detail; it is shown two to three times enlarged.
DETAIL_SIDE = 192
DETAILS = 3
#: Of a longer stack, this many evenly spaced pages are shown.
PAGES = 4


@dataclass(frozen=True)
class Run:
    """What is needed to repeat a run.

    Attributes
    ----------
    source
        The input file. It is read again for its checksum.
    output
        Where the result went.
    settings
        Everything that shapes the result, by name: the method, the seed, the device and so on.
        None is shown as "automatic". For a `Path` to a file, such as a kernel's, the checksum
        is shown too.
    seconds
        How long the run took.
    """

    source: Path
    output: Path | None
    settings: Mapping[str, object]
    seconds: float


def write_report(path: Path, picture: Picture, results: Sequence[Result[Pixels]], run: Run) -> None:
    """Write one self-contained page. `results` has one result for each page of `picture`."""
    write_document(path, run.source.name, _body(picture, results, run))


def _body(picture: Picture, results: Sequence[Result[Pixels]], run: Run) -> Iterator[str]:
    if results[0].kernel.ndim == 3:
        yield from _stacks(picture, results)
    else:
        yield from _pages(picture, results)
    yield from _recipe(picture, run)


def _stacks(picture: Picture, results: Sequence[Result[Pixels]]) -> Iterator[str]:
    stacks, voxel = z_stacks(picture), picture.recording.voxel
    colours = np.s_[..., : -1 if picture.alpha else None]
    for number in _shown(len(stacks)):
        stack = stacks[number]
        if len(stacks) > 1:
            place = f"channel {stack.channel + 1}, time point {stack.time + 1}"
            yield f'<h2 class="page">Stack {number + 1} of {len(stacks)}: {place}</h2>'
        result, blurry = results[stack.indices[0]], stack.volume()[colours]
        restored = np.stack([results[index].image for index in stack.indices])[colours]
        yield f'<p class="verdict">{badge(result.status)} {text(result.message)}</p>'
        yield '<p class="note">The brightest voxel along each line, on each side\'s own scale.</p>'
        before, after = projections(blurry, voxel), projections(restored, voxel)
        for view in before:
            yield _pair(before[view], after[view], picture, f" · {view}", lossless=True)
        if result.kernel.ndim == 3:
            yield from _residual(blurry, restored, result, picture)
        yield from _kernels(result)


def _residual(
    blurry: Pixels, restored: Pixels, result: Result[Pixels], like: Picture
) -> Iterator[str]:
    if result.status != "deblurred" or result.gamma != 1:
        return
    yield (
        '<h2>Residual</h2><p class="note">The input less the result blurred again. With the right '
        "PSF it is noise, but for clipped peaks and for light from outside the frame.</p>"
    )
    views = residual_views(residual(blurry, restored, result), like.recording.voxel)
    figures = (_figure(data_url(*encode(shown)), "Residual", caption) for caption, shown in views)
    yield f'<div class="pair">{"".join(figures)}</div>'


def _shown(count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, PAGES)).round().astype(int).tolist()


def _pages(picture: Picture, results: Sequence[Result[Pixels]]) -> Iterator[str]:
    count = len(results)
    for number in _shown(count):
        if count > 1:
            yield f'<h2 class="page">Page {number + 1} of {count}</h2>'
        result = results[number]
        yield f'<p class="verdict">{badge(result.status)} {text(result.message)}</p>'
        yield from _comparison(picture.pages[number], result, picture)
        if picture.recording.counts and not picture.alpha:
            yield from _residual(picture.pages[number], result.image, result, picture)
        yield from _kernels(result)
    if count > PAGES:
        yield "<h2>Every page</h2>"
        yield _facts({f"Page {n}": f"{r.status}: {r.message}" for n, r in enumerate(results, 1)})


def _comparison(blurry: Pixels, result: Result[Pixels], like: Picture) -> Iterator[str]:
    look = Look.of(blurry, like.alpha)
    before, after = look.show(blurry), look.show(result.image)
    block = math.ceil(max(blurry.shape[:2]) / OVERVIEW_SIDE)
    yield _pair(shrunk(before, block), shrunk(after, block), like, "", lossless=False)
    if look.stretched:
        yield f'<p class="note">Black is {look.black:.4g} and white is {look.white:.4g}.</p>'
    if result.parts:
        yield from _parts(before, after, result.parts, like)
        return
    yield '<h2>Details</h2><p class="note">The places with the most contrast in the input.</p>'
    for x, y, width, height in detail_regions(before):
        window = np.s_[y : y + height, x : x + width]
        place = f" · {width}&times;{height} px at {x}, {y}"
        yield _pair(before[window], after[window], like, place, lossless=True)


def _parts(before: Shown, after: Shown, parts: Sequence[Part], like: Picture) -> Iterator[str]:
    """Where they are, and each one's kernel with its own before and after."""
    small = shrunk(before, math.ceil(2 * max(before.shape[:2]) / OVERVIEW_SIDE))
    image = f'<img alt="The input" src="{data_url(*encode(small, like, lossless=False))}">'
    yield (
        f'<h2>Parts</h2><div class="parts">{image}'
        f"{outlines(parts, before.shape[1], before.shape[0])}</div>"
    )
    for number, part in enumerate(parts, 1):
        x, y, width, height = part.box
        fate = "Restored from" if part.restored else "Left, because"
        facts = _facts({"Box": part.box, fate: part.description})
        yield f'<h3>Part {number}</h3><div class="blur">{_kernel(part.kernel, "")}{facts}</div>'
        if part.restored:
            block = math.ceil(2 * max(width, height) / OVERVIEW_SIDE)
            pair = (shrunk(each[y : y + height, x : x + width], block) for each in (before, after))
            yield _pair(next(pair), next(pair), like, f" · part {number}", lossless=block == 1)


def detail_regions(shown: Shown) -> list[Region]:
    """The cells of a grid that vary most. Only the input decides, so none is picked to flatter."""
    height, width = shown.shape[:2]
    across, down = min(width, DETAIL_SIDE), min(height, DETAIL_SIDE * 2 // 3)
    cells = [
        (x, y, across, down)
        for y in range(height % down // 2, height - down + 1, down)
        for x in range(width % across // 2, width - across + 1, across)
    ]
    planes = np.moveaxis(shown, -1, 0)  # one at a time is several times faster
    contrast = [sum(each[y : y + h, x : x + w].std() for each in planes) for x, y, w, h in cells]
    return [cells[best] for best in np.argsort(contrast)[::-1][:DETAILS]]


def _kernels(result: Result[Pixels]) -> Iterator[str]:
    sides = " by ".join(map(str, result.kernel.shape[::-1]))
    applied = result.status == "deblurred"
    size = f"{sides} px" if applied else "One pixel, which changes nothing"
    facts = {"Kernel": size, "Gamma": f"{result.gamma:g}"}
    which = "first part's" if result.parts else "middle"
    if result.blur.varies and result.parts:
        facts["Kernel"] = f"{size} in the first part"
    elif result.blur.varies:
        facts["Kernel"] = f"{size} in the middle of the frame. It varies from there"
    if result.region:
        facts["Estimated from"] = "x {}, y {}, width {}, height {}".format(*result.region)
    kernel, blur = io.BytesIO(), io.BytesIO()
    np.save(kernel, result.kernel)
    write_blurs(blur, [result.blur])
    alone = f"the {which} kernel alone" if result.blur.varies else "the kernel alone"
    link = f"{_download(blur, 'blur.npz', 'the whole blur')}<br>"
    link += _download(kernel, "kernel.npy", alone)
    yield f'<h2>The blur</h2><div class="blur">{_kernel(result.kernel, link)}{_facts(facts)}</div>'
    if not result.hypotheses:
        return
    note = "A lower score explains the picture better." + ("" if applied else " None was applied.")
    yield f'<h2>Hypotheses</h2><p class="note">{note}</p>'
    yield '<div class="hypotheses">'
    for guess in result.hypotheses:
        fate = badge("kept" if guess.kept else "rejected")
        yield _kernel(guess.kernel, f"{fate} {guess.score:.4f}")
    yield "</div>"


def _download(content: io.BytesIO, name: str, label: str) -> str:
    address = data_url(content.getvalue(), "application/octet-stream")
    return f'<a download="{name}" href="{address}">Save {label} ({Path(name).suffix})</a>'


def _recipe(picture: Picture, run: Run) -> Iterator[str]:
    height, width, channels = picture.pages[0].shape
    yield "<h2>To repeat this run</h2>"
    yield _facts(
        {
            "Input": run.source,
            "Pixels": f"{width} by {height} by {channels}, {picture.pages[0].dtype.name}",
            **({"Output": str(run.output)} if run.output else {}),
            **run.settings,
            "Versions": f"unblur {__version__}, PyTorch {version('torch')}, "
            f"NumPy {np.__version__}, Python {platform.python_version()}",
            "Time": f"{run.seconds:.1f} s",
        }
    )


def _facts(facts: Mapping[str, object]) -> str:
    rows = (f"<dt>{text(name)}<dd>{_value(value)}" for name, value in facts.items())
    return f"<dl>{''.join(rows)}</dl>"


def _value(value: object) -> str:
    if isinstance(value, Path) and (digest := checksum(value)):
        return f"{text(value)}<br><code>SHA-256 {digest}</code>"
    if isinstance(value, tuple):
        several = any(isinstance(each, tuple | Path) for each in value)
        return ("<br>" if several else ",").join(map(_value, value)) or "none"
    return "automatic" if value is None else text(value)


def _pair(before: Shown, after: Shown, like: Picture, place: str, lossless: bool) -> str:
    figures = (
        _figure(data_url(*encode(shown, like, lossless)), label, label + place)
        for label, shown in (("Before", before), ("After", after))
    )
    return f'<div class="pair{" detail" if lossless else ""}">{"".join(figures)}</div>'


def _kernel(kernel: Pixels, caption: str) -> str:
    if kernel.ndim == 3:
        kernel, caption = kernel.max(1), f"From the front<br>{caption}"
    return _figure(data_url(*encode(show_kernel(kernel))), "A blur kernel", caption)


def _figure(address: str, label: str, caption: str) -> str:
    return f'<figure><img alt="{label}" src="{address}"><figcaption>{caption}</figcaption></figure>'
