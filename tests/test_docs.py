"""The manual's Python examples run, its links lead somewhere, and it lists every option."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image
from scenes import blurred, hook, leaves

import unblur
from unblur.cli.deblur import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo = blurred(leaves((80, 96), 3), hook())
    Image.fromarray(np.uint8(255 * photo)).save("photo.jpg", quality=95)
    names = {}
    for example in EXAMPLE.findall(page.read_text()):
        exec(compile(example, page, "exec"), names)
    assert len(names) > 1


def anchors(page):
    """Of its headings, as GitHub spells them."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def is_broken(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    assert list(filter(is_broken, re.findall(r"\]\((?!https?:)([^)]+)", page.read_text()))) == []


def test_every_option_of_the_command_is_listed():
    rows = re.findall(r"^\| (`-.*?) \|", (ROOT / "docs/command-line.md").read_text(), re.MULTILINE)
    listed = set(re.findall(r"`(-[\w-]+)", " ".join(rows)))
    flags = {flag for each in typer.main.get_command(app).params for flag in each.opts}
    assert {flag for flag in flags if flag.startswith("-")} - listed == set()


def test_every_argument_of_deblur_is_listed():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    listed = set(re.findall(r"\w+", " ".join(rows)))
    assert inspect.signature(unblur.deblur).parameters.keys() - listed == set()
