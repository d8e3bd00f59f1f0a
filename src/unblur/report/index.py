"""The index of a batch: a row for each input."""

import html
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from unblur.report.document import MAKER, badge, text, write_document

_TABLE = '<table class="index">'
_ROW = re.compile(
    r'<tr><td>([^<]*)<td><span[^>]*>([^<]*)</span><td>([^<]*)<td class="number">(\d+\.\d)'
    r'<td class="links">(?:<a href="([^"]*)">result</a>)? ?(?:<a href="([^"]*)">report</a>)?'
)


@dataclass(frozen=True)
class Entry:
    """What became of one input. `output` and `report` are None where there is no such file."""

    source: Path
    output: Path | None
    status: str
    message: str
    seconds: float
    report: Path | None = None


def write_index(path: Path, entries: Iterable[Entry]) -> None:
    """Write a table of `entries`, which may be a generator, with links relative to `path`."""
    write_document(path, "Results", _table(entries, path.parent))


def read_index(path: Path) -> list[Entry] | None:
    """What `write_index` wrote, or None if there is no file or it is something else."""
    try:
        page = path.read_text("utf-8") if path.is_file() else ""
    except (OSError, ValueError):
        return None
    if MAKER not in page or _TABLE not in page:
        return None
    return [
        Entry(
            Path(html.unescape(source)),
            _target(output, path.parent),
            html.unescape(status),
            html.unescape(message),
            float(seconds),
            _target(report, path.parent),
        )
        for source, status, message, seconds, output, report in _ROW.findall(page)
    ]


def _table(entries: Iterable[Entry], folder: Path) -> Iterator[str]:
    counts: Counter[str] = Counter()
    yield (
        f'<div class="scroll">{_TABLE}<thead><tr><th>Input<th>Verdict<th>Message'
        '<th class="number">Seconds<th>Open</thead><tbody>'
    )
    for entry in entries:
        counts[entry.status] += 1
        targets = {"result": entry.output, "report": entry.report}
        links = [_link(label, target, folder) for label, target in targets.items() if target]
        yield (
            f"<tr><td>{text(entry.source)}<td>{badge(entry.status)}<td>{text(entry.message)}"
            f'<td class="number">{entry.seconds:.1f}<td class="links">{" ".join(links)}'
        )
    yield "</tbody></table></div>"
    # Known last, and moved above the table by the style sheet.
    totals = "".join(f"<span>{n} {badge(status)}</span>" for status, n in counts.most_common())
    yield f'<p class="totals">{totals}</p>'


def _link(label: str, target: Path, folder: Path) -> str:
    try:
        address = quote(os.fsencode(Path(os.path.relpath(target, folder)).as_posix()))
    except ValueError:  # on another Windows drive
        address = target.absolute().as_uri()
    return f'<a href="{address}">{label}</a>'


def _target(address: str, folder: Path) -> Path | None:
    """The inverse of `_link`."""
    name = re.sub("^file:(///)?", "", address)
    return folder / os.fsdecode(unquote_to_bytes(name)) if name else None
