"""One input of a call, and what became of it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Item:
    """One input, and where its results go.

    Attributes
    ----------
    format
        The output's format, which a wrongly named input passes on whatever its suffix.
    kernel_outputs
        Each file that its blur is saved as.
    overwrite
        Whether its results may replace files that exist.
    settled
        It is skipped or refused, so nothing is written for it. It still informs a shared kernel.
    """

    source: Path
    output: Path
    format: str
    kernel_outputs: tuple[Path, ...] = ()
    report: Path | None = None
    overwrite: bool = False
    settled: bool = False

    @property
    def targets(self) -> list[Path]:
        return [path for path in (self.output, *self.kernel_outputs, self.report) if path]


@dataclass(frozen=True)
class Receipt:
    """What became of one item.

    Attributes
    ----------
    status
        A `Result`'s, or `skipped` or `failed`.
    earlier
        For a true repeat, the receipt of the run that made the result.
    unchecked
        It was skipped for a result that has no record of what it was made from.
    """

    item: Item
    status: str
    message: str
    seconds: float = 0.0
    gamma: float | None = None
    earlier: "Receipt | None" = None
    unchecked: bool = False


#: Items that one process does together: a single one, or all that share a kernel.
Group = tuple[Item, ...]


def unsettled(group: Group) -> list[Item]:
    """The items that are due a result and a receipt."""
    return [item for item in group if not item.settled]


def failed(group: Group, cause: str) -> list[Receipt]:
    """The receipts of a group that could not be done at all."""
    return [Receipt(item, "failed", f"{item.source}: {cause}") for item in unsettled(group)]
