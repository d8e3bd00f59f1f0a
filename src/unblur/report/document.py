"""What both kinds of report share: the HTML frame, and text that is always escaped."""

import html
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from unblur import __version__
from unblur.disk import atomic

# Nothing is fetched and no script runs, whatever a report holds.
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
#: Opens the header of every report.
MAKER = '<p class="maker">unblur'


def text(value: object) -> str:
    """Safe between tags and in a quoted attribute."""
    return html.escape(str(value))


def badge(status: str) -> str:
    return f'<span class="badge {text(status)}">{text(status)}</span>'


def write_document(path: Path, title: str, body: Iterable[str]) -> None:
    """Write the pieces of `body` as they come, so that a long index takes no more memory."""
    style = files("unblur.report").joinpath("report.css").read_text("utf-8")
    # A file's name need not be valid Unicode.
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as page:
        page.write(
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
            f"<title>{text(title)} · unblur</title><style>{style}</style></head><body><main>"
            f"<header>{MAKER} {__version__}</p><h1>{text(title)}</h1></header>\n"
        )
        page.writelines(f"{piece}\n" for piece in body)
        page.write("</main></body></html>\n")
