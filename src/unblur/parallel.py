"""Independent pieces of work on separate cores, which beats dividing each operation among them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from torch import Tensor

#: Pieces at once. Each takes its own memory, so they share any further threads.
LANES = 2

Done = TypeVar("Done")


def in_parallel(
    device: torch.device, work: Callable[..., Done], *arguments: Sequence[Any] | Tensor
) -> Iterator[Done]:
    """Like `map`, without gradients."""
    threads, inference = torch.get_num_threads(), torch.is_inference_mode_enabled()
    if device.type != "cpu" or threads % LANES or len(arguments[0]) < LANES:
        yield from map(work, *arguments)
        return

    def alone(*piece: Any) -> Done:
        if torch.get_num_threads() != threads // LANES:
            torch.set_num_threads(threads // LANES)
        with torch.inference_mode(inference), torch.no_grad():
            return work(*piece)

    try:
        with ThreadPoolExecutor(LANES, "unblur-lane") as pool:
            yield from pool.map(alone, *arguments)
    finally:
        torch.set_num_threads(threads)  # a lane's count would become that of every new thread
