"""Every example of the released manual still runs, on small made-up files."""

import gzip
import re
import runpy
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import typer
from cli_support import KERNEL, blurry, in_process, sharp  # noqa: F401
from PIL import Image
from scenes import blurred, hook, leaves

from unblur import files
from unblur.bench.digits import HEADER, IDX_MARK
from unblur.bench.worker import MeteredProcess, Usage
from unblur.cli import main

TESTS = Path(__file__).parent
_, *SECTIONS = re.split(r"^## (.*)", (TESTS / "released/manual.md").read_text(), flags=re.MULTILINE)
#: What would take long or needs a GPU, and what is run in its place.
SMALLER = {
    "800,400,600,600": "0,0,48,48",
    "--kernel-size 35": "--kernel-size 7",
    "--kernel-size 21": "--kernel-size 7",
    " --steps 5000": "",
    " --device cuda": " --device cpu",
    "-o mnist": "-o mnist --count 4",
}
FITS = re.compile("debid|deep-url|selfdeblur|richardson-lucy")
OUTPUTS = ("-o", "--save-kernel", "--report")
#: The least that a blur is searched for in.
SHAPE = (48, 48)


def examples(language):
    """Each page's blocks."""
    fence = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    pages = zip(SECTIONS[::2], map(fence.findall, SECTIONS[1::2]), strict=True)
    return {page: blocks for page, blocks in pages if blocks}


def make(name):
    """The input that an example means by this word, if any."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if name in ("levin", "lai"):
        rows = "blurry,sharp,kernel,kernel_size,quick", "a.png,sharp.png,kernels/a.npy,7,1"
        for each in ("a.png", "sharp.png", "kernels/a.npy"):
            make(f"{name}/{each}")
        (path / "cases.csv").write_text("\n".join(rows))
    elif name in ("photos/", "results/", "kernels/", "levin/kernels"):
        make(path / ("a.npy" if "kernels" in name else "a.png"))
    elif path.suffix == ".npy" or path.stem == "psf":
        files.write_kernel(path, KERNEL)
    elif path.suffix == ".gz":
        digits = blurry(shape=(4 * 28, 28)).tobytes()
        path.write_bytes(gzip.compress(HEADER.pack(IDX_MARK, 3, 4, 28, 28) + digits))
    elif path.suffix == ".nef":
        exif = {271: "Maker", 272: "Model", 262: 32803, 50706: b"\1\4\0\0"}
        exif |= {33421: (2, 2), 33422: b"\0\1\1\2"}
        Image.fromarray(blurry(shape=SHAPE) * np.uint16(257)).save(path, "TIFF", tiffinfo=exif)
    elif path.suffix in (".jpg", ".png", ".tif", ".fits"):
        pixels = (sharp if path.stem == "sharp" else blurry)(shape=SHAPE)
        files.write(path, [np.uint8(pixels)[..., None]])


def parse(words):
    """For what would start a server or need a cluster."""
    module = words.pop(0) if words[0] == "serve" else "deblur"
    app = import_module(f"unblur.cli.{module}").app
    typer.main.get_command(app).make_context("unblur", words)


def run(words):
    for before, word in zip(["", *words], words, strict=False):
        if before not in OUTPUTS and not Path(word).exists():
            make(word)
    with pytest.raises(SystemExit) as exit:
        main(words)
    assert exit.value.code == 0, words
    for before, word in zip(["", *words], words, strict=False):
        assert before not in OUTPUTS or Path(word).exists()
    for result in Path().glob("*_unblurred.*"):  # the next line may take the same name
        result.unlink()


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        MeteredProcess, "call", lambda _, f, *a, **k: (f(*a, **k), Usage(1, 1, 1, None))
    )


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    "block",
    [
        pytest.param(block, id=f"{page}-{at}")
        for page, blocks in examples("sh").items()
        for at, block in enumerate(blocks)
        if "unblur " in block or "benchmarks/" in block
    ],
)
def test_commands(block, monkeypatch):
    for long, short in {**SMALLER, "./run ": ""}.items():
        block = block.replace(long, short)
    if "000[1-4]" in block:
        scans = [f"scans/000{number}.tif" for number in range(1, 5)]
        block = block.replace("scans/000[1-4].tif", " ".join(scans))
    for line in block.splitlines():
        program, *words = line.partition("#")[0].split()
        if program == "python":
            monkeypatch.setattr(sys, "argv", words)
            runpy.run_path(TESTS.parent / words[0])["arguments"]()
        elif program != "unblur":
            assert program in ("dask", "pytest")
        elif {"serve", "--scheduler"} & set(words):
            parse(words)
        else:
            run(words + ["--steps", "1"] * bool(FITS.search(line) and "--steps" not in words))


@pytest.mark.parametrize(("page", "blocks"), examples("python").items(), ids=examples("python"))
def test_python(page, blocks):
    photo = blurred(leaves((64, 72), 3), hook())
    Image.fromarray(np.uint8(255 * photo)).save("photo.jpg", quality=95)
    make("levin/blurry/im1_kernel1.png")
    names = {}
    for block in blocks:
        exec(compile(block.replace("=two_layers)", "=two_layers, steps=2)"), page, "exec"), names)
