"""The record of what a result was made from, which tells a true repeat from a namesake.

Files count by their content alone, so folders can be moved, copied and touched.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from unblur.batch.items import Item
from unblur.batch.request import Request, map_paths
from unblur.disk import atomic, checksum

#: Beside the results; it holds a record for each.
RECORDS_FOLDER = ".unblur"
#: Bytes of a result's name that leave room for ".json" within the usual limit of 255.
_LONGEST_NAME = 250


@dataclass(frozen=True)
class Provenance:
    """One result's record.

    Attributes
    ----------
    input, input_checksum
        Where the input was, for messages, and what it held.
    recipe
        `Ledger.recipe` of the call.
    checksums
        Those of the result, and of the kernels and the report that were written with it.
    status, message, seconds, gamma
        The receipt of that run.
    unblur
        The version that made it.
    """

    input: str
    input_checksum: str | None
    recipe: dict[str, Any]
    checksums: list[str | None]
    status: str
    message: str
    seconds: float
    gamma: float | None
    unblur: str

    @classmethod
    def of(cls, output: Path) -> "Provenance | None":
        """A result's record, or None if it has none that can be read."""
        with suppress(OSError, ValueError, TypeError):
            record = cls(**json.loads(record_path(output).read_bytes()))
            if isinstance(record.recipe, dict) and isinstance(record.checksums, list):
                return record
        return None

    def write(self, output: Path) -> None:
        path = record_path(output)
        with suppress(OSError):  # it exists, or the write below says what is wrong
            path.parent.mkdir()
            # Whoever may add results to a shared folder must be able to add their records.
            shutil.copymode(output.parent, path.parent)
        with atomic(path) as draft:
            draft.write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")


def record_path(output: Path) -> Path:
    name = os.fsencode(output.name)
    stem = output.name if len(name) <= _LONGEST_NAME else hashlib.sha256(name).hexdigest()
    return output.parent / RECORDS_FOLDER / f"{stem}.json"


class Ledger:
    """Compares the records on disk with what one call would make. It reads each file once."""

    def __init__(self, items: Sequence[Item], request: Request) -> None:
        self._items, self._request = items, request
        self._checksums: dict[Path, str | None] = {}

    def checksum(self, path: Path) -> str | None:
        if path not in self._checksums:
            self._checksums[path] = checksum(path)
        return self._checksums[path]

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """All that shapes a result besides its input, as JSON holds it."""
        recipe = _as_json(self._request)
        if self._request.shared_kernel:
            inputs = sorted(filter(None, (self.checksum(item.source) for item in self._items)))
            recipe["shared-kernel"] = hashlib.sha256("".join(inputs).encode()).hexdigest()
        return recipe

    def difference(self, item: Item, record: Provenance) -> str | None:
        """How the recorded result differs from the one now asked for, or None if it does not."""
        if record.input_checksum != self.checksum(item.source):
            if record.input == os.path.realpath(item.source):
                return "was made before its input changed"
            return f"was made from another picture, {record.input}"
        # An option that came after the record had, in effect, its default.
        recorded = _as_json(Request(self._request.method)) | record.recipe
        names = [name for name, value in self.recipe.items() if recorded.get(name) != value]
        if names == ["shared-kernel"] and recorded[names[0]] and self._request.shared_kernel:
            return "shares its kernel with other pictures than these"
        return f"was made with another --{', --'.join(names)}" if names else None

    def current(self, items: Iterable[Item]) -> Mapping[Path, str | None]:
        """The checksums of those targets that already hold what this call would write."""
        current: dict[Path, str | None] = {}
        for item in items:
            record = None if item.overwrite else Provenance.of(item.output)
            if record and not self.difference(item, record):
                found = {target: self.checksum(target) for target in item.targets}
                current |= {path: each for path, each in found.items() if each in record.checksums}
        return current


def _as_json(request: Request) -> dict[str, Any]:
    return json.loads(json.dumps(map_paths(request.shaping(), checksum), default=repr))
