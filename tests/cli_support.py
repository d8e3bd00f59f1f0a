"""Small blurry files, and the command run in this process."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from unblur.batch.work import run
from unblur.cli import main

KERNEL = np.array([[0, 1, 0, 0, 0], [0, 4, 6, 2, 0], [0, 0, 0, 2, 1]]) / 16


class Ran(NamedTuple):
    status: int
    records: list[dict]
    lines: list[str]


def sharp(seed=0, shape=(40, 56)):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return 60 + 130.0 * (field > 0)


def blurry(seed=0, shape=(40, 56)):
    return ndimage.convolve(sharp(seed, shape), KERNEL).round().astype(np.uint8)


def put(name, seed=0, format=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(blurry(seed)).save(name, format)


def pixels(name):
    with Image.open(name) as image:
        return np.array(image)


def tree(folder="."):
    """Every file below a folder, hidden ones too, but for the records of results."""
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    kept = (path for path in found if (path.parent.name, path.suffix) != (".unblur", ".json"))
    return sorted(path.relative_to(folder).as_posix() for path in kept)


def contents(folder="."):
    return {name: Path(folder, name).read_bytes() for name in tree(folder)}


@contextmanager
def started(words, **how):
    with subprocess.Popen([sys.executable, "-m", *words.split()], text=True, **how) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def in_process(monkeypatch):
    """Spares a batch the seconds that its worker processes take to start."""

    def run_here(groups, request, *_):
        for group in groups:
            yield from run(group, request)

    monkeypatch.setattr("unblur.cli.deblur.run_here", run_here)


@pytest.fixture(name="command")
def command_fixture(tmp_path, monkeypatch, capfd):
    """Runs the command in a folder that holds `photo.png` and its kernel, `k.npy`."""
    monkeypatch.chdir(tmp_path)
    put("photo.png")
    np.save("k.npy", KERNEL)

    def command(words):
        with pytest.raises(SystemExit) as exit:
            main(words.split() if isinstance(words, str) else words)
        output, errors = capfd.readouterr()
        assert "Traceback" not in errors
        return Ran(exit.value.code, list(map(json.loads, output.splitlines())), errors.splitlines())

    return command
