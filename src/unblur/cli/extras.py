"""Print the extras that a call of `unblur` needs, so that `./run` installs those and no more.

python -m unblur.cli.extras photo.heic -o sharp.fits
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import metadata
from pathlib import Path

from unblur.batch.inputs import find_inputs
from unblur.files.formats import format_named, identify


def needed_extras(words: Sequence[str]) -> list[str]:
    """A format's extra has the format's name. Every word that could be a path is tried as one."""
    extras = set(metadata("unblur").get_all("Provides-Extra", []))
    if words[:1] == ["serve"]:  # any file may be dropped on the page
        return sorted(extras - {"cluster", "dev"})
    needed = {"cluster" for word in words if word.partition("=")[0] == "--scheduler"}
    values = (word.partition("=")[2] if word.startswith("--") else word for word in words)
    for path, _ in find_inputs([Path(value) for value in values if value]):
        with suppress(OSError, ValueError):
            needed.add(identify(path) if path.exists() else format_named(path))
    return sorted(needed & extras)


if __name__ == "__main__":
    print(*needed_extras(sys.argv[1:]))
