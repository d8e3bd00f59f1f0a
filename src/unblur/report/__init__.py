"""Reports to keep: one self-contained HTML page for a picture, and an index for a batch.

For one picture, with a result for each of its pages::

    run = Run(source, output, {"method": "ensemble", "seed": 0, ...}, seconds)
    write_report(Path("photo.html"), picture, results, run)

For a batch, with an entry for each input, failed and skipped ones too::

    write_index(Path("index.html"), (Entry(source, output, status, message, seconds, report), ...))

Both write atomically. Importing this does not import PyTorch.
"""

from unblur.report.index import Entry, write_index
from unblur.report.picture import Run, write_report

__all__ = ["Entry", "Run", "write_index", "write_report"]
