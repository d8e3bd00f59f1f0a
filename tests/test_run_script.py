"""`./run` installs what the command needs, and no more."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from cli_support import put

from unblur.cli.extras import needed_extras

ROOT = Path(__file__).parent.parent
#: Stands in for Python: it notes what pip is asked for, and finds that a file needs `fits`.
PYTHON = """#!/bin/sh
case "$2" in
venv) mkdir -p "$3/bin"; for name in python pip unblur pytest; do cp "$0" "$3/bin/$name"; done ;;
pip) for last; do :; done; echo "${last##*/}" >> installs ;;
unblur.cli.extras) case "$3" in *.fits) echo fits ;; esac ;;
esac
"""


def test_each_part_is_installed_once_and_only_when_needed(tmp_path):
    clone = tmp_path / "my clone"
    clone.mkdir()
    for name in ("run", "pyproject.toml"):
        shutil.copy(ROOT / name, clone)
    (tmp_path / "python3").write_text(PYTHON)
    (tmp_path / "python3").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}

    def installs(words):
        (clone / "installs").write_text("")
        subprocess.run(["./run", *words.split()], cwd=clone, env=environment, check=True)
        return (clone / "installs").read_text().splitlines()

    assert installs("unblur a.jpg") == ["my clone"]
    assert installs("unblur a.fits") == ["my clone[fits]"]
    assert installs("unblur b.fits") == []
    assert installs("pytest") == ["my clone[dev]"]
    (clone / "pyproject.toml").write_text("changed")
    assert installs("pytest") == ["my clone[dev]"]
    assert installs("unblur a.fits") == []


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("a.jpg --strength 2 --report a.html", []),
        ("folder -o out", ["fits"]),
        ("a.jpg --output=b.heic", ["heic"]),
        ("a.jpg --scheduler tcp://127.0.0.1:8786", ["cluster"]),
    ],
)
def test_the_files_and_options_decide_the_extras(tmp_path, monkeypatch, words, expected):
    monkeypatch.chdir(tmp_path)
    put("a.jpg")
    put("folder/a.png")
    fits.writeto("folder/sky.fits", np.zeros((8, 8)))
    assert needed_extras(words.split()) == expected


def test_the_page_needs_every_format_and_no_test_tool():
    assert {"web", "heic", "raw"} <= set(needed_extras(["serve"]))
    assert not {"dev", "cluster"} & set(needed_extras(["serve"]))


def test_only_development_pins_a_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    parts = project["optional-dependencies"] | {"base": project["dependencies"]}
    assert [name for name, needs in parts.items() if "==" in "".join(needs)] == ["dev"]
