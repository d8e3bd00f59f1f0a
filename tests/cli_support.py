"""Small blurry files, and the command run in this process."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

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
    """Every file below a folder, hidden ones too."""
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in found)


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
