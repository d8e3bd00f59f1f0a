"""The manual's Python examples run, and its links lead somewhere."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import blurred, hook, leaves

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
