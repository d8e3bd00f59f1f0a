"""CUDA graphs for loops of tiny operations, which take longer to launch than to run."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache, partial, wraps

import torch
from torch import Tensor

#: Recordings kept for each function. One search makes about twenty.
KEPT = 64

Function = Callable[..., Tensor]


def replayed(function: Function) -> Function:
    """On CUDA, record `function` once for each shape of its arguments, and replay that.

    It takes tensors by position and constants by name. It must change none of them, and never
    read from the device.
    """

    @lru_cache(KEPT)
    def recording(*signature: object, **constants: Hashable) -> _Recording:
        return _Recording(partial(function, **constants))

    @wraps(function)
    def call(*tensors: Tensor, **constants: Hashable) -> Tensor:
        if not tensors[0].is_cuda:
            return function(*tensors, **constants)
        place = threading.get_ident(), tensors[0].device, torch.is_inference_mode_enabled()
        with torch.cuda.device(tensors[0].device):
            return recording(place, *(each.shape for each in tensors), **constants)(*tensors)

    return call


class _Recording:
    def __init__(self, function: Function) -> None:
        self.function, self.planned, self.recorded = function, False, False

    def __call__(self, *tensors: Tensor) -> Tensor:
        if not self.planned:  # the first call plans the FFTs, which cannot be done while recording
            result, self.planned = self.function(*tensors), True
            return result
        if not self.recorded:
            self.graph, self.inputs = torch.cuda.CUDAGraph(), [each.clone() for each in tensors]
            self._record()
            self.recorded = True
        for own, given in zip(self.inputs, tensors, strict=True):
            own.copy_(given)
        self.graph.replay()
        return self.output.clone()

    def _record(self) -> None:
        """Not with `torch.cuda.graph`, which first empties the allocator's cache."""
        with torch.cuda.stream(torch.cuda.Stream()):
            self.graph.capture_begin(capture_error_mode="thread_local")
            try:
                self.output = self.function(*self.inputs)
            finally:
                self.graph.capture_end()
