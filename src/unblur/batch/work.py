"""The work for one group. The command, its worker processes and a cluster all call `run`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from unblur import files
from unblur.batch.deblurring import deblur_pictures, keywords_for
from unblur.batch.items import Group, Item, Receipt, failed, unsettled
from unblur.batch.names import check_saved_kernel_name
from unblur.batch.request import Request
from unblur.batch.saving import Saver
from unblur.disk import WriteGuard, check_writable, guarded
from unblur.errors import Cancelled, InputError
from unblur.files.access import check_format
from unblur.files.picture import Picture, counted_pixels
from unblur.progress import Progress, Reporter

#: The library's limit, checked here too so that one such picture does not fail a whole group.
_SMALLEST_SIDE = 8


def run(
    group: Group,
    request: Request,
    progress: Callable[[Progress], object] | None = None,
    admit: Callable[[int], object] | None = None,
) -> list[Receipt]:
    """Read, deblur and write. Whatever goes wrong with a file is its receipt, not an exception.

    `admit` is given the number of pixels once they are read, and returns when the work may start.
    """
    saver = Saver(group, request)
    receipts: dict[Item, Receipt] = {}

    @contextmanager
    def failing(*items: Item) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            raise
        except Exception as error:
            for item in items:
                message = _explained(error, item.source)
                receipts[item] = Receipt(item, "failed", message, saver.seconds)

    pictures: dict[Item, Picture] = {}
    pixels = 0
    for item in group:
        with failing(item):
            pictures[item] = _load(item, request)
            pixels += sum(counted_pixels(page.shape) for page in pictures[item].pages)
        if pixels > request.max_pixels:
            return failed(group, "too many pixels to share a kernel: use a few, then --kernel")

    if admit is not None:
        admit(pixels)
    with failing(*pictures):
        with guarded(WriteGuard(tuple(item.source for item in group))):  # for a checkpoint
            results = iter(deblur_pictures(list(pictures.values()), request, Reporter(progress)))
        for item, picture in pictures.items():
            own = [next(results) for _ in picture.pages]
            if not item.settled:
                with failing(item):
                    receipts[item] = saver.save(item, picture, own)
    return [receipts[item] for item in unsettled(group)]


def _load(item: Item, request: Request) -> Picture:
    """Read an input, and refuse now whatever would otherwise fail after the long work."""
    picture = files.read(item.source, request.max_pixels)
    x, y, width, height = keywords_for(picture, request).get("region") or (0, 0, 0, 0)
    for rows, columns, _ in (page.shape for page in picture.pages):
        if min(rows, columns) < _SMALLEST_SIDE:
            raise InputError(
                f"it is {columns}x{rows} px; it must be at least {_SMALLEST_SIDE} px a side"
            )
        if x + width > columns or y + height > rows:
            raise InputError(f"the region lies outside the {columns}x{rows} px picture")
    if not item.settled:
        check_format(item.output, picture, item.format)
        for target in item.targets:
            check_writable(target)
    if not (request.shared_kernel or request.kernel):
        for path in item.kernel_outputs:
            check_saved_kernel_name(path, len(picture.pages))
    return picture


def _explained(error: Exception, source: Path) -> str:
    """One line that names the file and the cause."""
    cause = str(error)
    if isinstance(error, MemoryError) or "allocate memory" in cause or "out of memory" in cause:
        cause = "there is not enough memory"
    elif not isinstance(error, InputError | OSError):
        cause = f"unexpected {type(error).__name__}: {' '.join(cause.split())}"
    return cause if str(source) in cause else f"{source}: {cause}"
