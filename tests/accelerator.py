"""A simulated CUDA GPU, for machines without one.

The numbers stay on the processor. A mark on a tensor's storage says that it is on the GPU, and
PyTorch's functions are intercepted to pass that mark on, to report it as the tensor's device, and
to refuse what CUDA refuses. So the product takes its CUDA branches. CUDA's own arithmetic, its
memory and the inside of a backward pass are not simulated: `test_cuda` needs the real thing.
"""

import sys
from collections import Counter
from contextlib import contextmanager, nullcontext

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from unblur import devices, replay

#: No real GPU has this number, so what is cached for it never reaches one.
GPU, CPU = torch.device("cuda", 63), torch.device("cpu")

#: The host waits for their values, for the size of their result, or for a solver's error code.
READS = {
    *("item", "tolist", "__bool__", "__float__", "__int__", "__index__", "__contains__"),
    *("__format__", "__repr__", "equal", "allclose", "is_nonzero"),
    *("nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"),
    *("linalg_solve", "linalg_inv", "linalg_cholesky", "linalg_lstsq", "linalg_pinv"),
    *("linalg_eigh", "linalg_eigvalsh", "linalg_svd", "inverse", "cholesky"),
}
#: Unlike arithmetic, these do not take a 0-dim tensor from the host.
JOINS = {"stack", "cat", "concat", "hstack", "vstack"}
#: Only the first tensor's values are used.
SHAPED_LIKE = {"expand_as", "view_as", "reshape_as"}
FROM_DATA = {"tensor", "as_tensor", "asarray", "new_tensor"}
#: How `Module.to` swaps a parameter's data.
UNCHECKED = {"__set__", "_has_compatible_shallow_copy_type", "_parse_to"}


class DeviceError(Exception):
    """CUDA would have raised. Of a class of its own, so that no handler in the product hides it."""


@contextmanager
def simulated_gpu():
    """In this block every device name but `cpu` is the `Accelerator` that it gives."""
    gpu, real = Accelerator(), devices.resolve_device
    with pytest.MonkeyPatch.context() as patch:
        for name, module in list(sys.modules.items()):
            if name.startswith("unblur") and vars(module).get("resolve_device") is real:
                patch.setattr(module, "resolve_device", lambda name: CPU if name == "cpu" else GPU)
        patch.setattr(torch, "Generator", _Generator)
        patch.setattr(torch.cuda, "device", nullcontext)
        patch.setattr(replay._Recording, "__call__", lambda *given: gpu.capture(*given))
        with gpu:
            yield gpu


class Accelerator(TorchFunctionMode):
    """Counts `reads` from the GPU and `uploads` to it, by the function that made them.

    Both make the host wait until the GPU is idle.
    """

    def __init__(self):
        self.reads, self.uploads, self.capturing = Counter(), Counter(), False

    def capture(self, recording, *tensors):
        """Run a `replayed` function under the rules of a CUDA graph's capture."""
        if not all(map(_on_gpu, tensors)):
            raise DeviceError("A graph's inputs must be on the GPU.")
        self.capturing = recording.planned
        try:
            return recording.function(*tensors)
        finally:
            self.capturing, recording.planned = False, True

    def note(self, counter):
        frame = sys._getframe()
        while frame.f_globals["__name__"].partition(".")[0] in ("torch", "numpy", __name__):
            frame = frame.f_back
        place = f"{frame.f_globals['__name__']}.{frame.f_code.co_qualname}"
        if self.capturing:
            raise DeviceError(f"{place} copies between host and GPU while a graph is captured.")
        counter[place] += 1

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name, keywords = function.__name__, dict(keywords or {})
        if name == "__get__" and _on_gpu(arguments[0]):
            own = {"device": GPU, "is_cuda": True, "is_cpu": False}.get(function.__self__.__name__)
            return _marked(function(*arguments)) if own is None else own
        if name in UNCHECKED:
            return function(*arguments, **keywords)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(name, *arguments, **keywords)
        tensors = _tensors([*arguments, *keywords.values()])[: 1 if name in SHAPED_LIKE else None]
        there = [each for each in tensors if _on_gpu(each)]
        host = [each for each in tensors if not _on_gpu(each)]
        to_gpu = _on_gpu(tensors[0]) if name == "new_tensor" else bool(there)
        if keywords.get("device") is not None:
            to_gpu, keywords["device"] = torch.device(keywords["device"]).type == "cuda", CPU
        generator = keywords.get("generator")
        if generator is not None and getattr(generator, "on_gpu", False) != to_gpu:
            raise DeviceError(f"{name} draws on another device than its generator's.")
        if not (there or to_gpu):
            return function(*arguments, **keywords)

        if name in FROM_DATA:
            return self._from_data(function, arguments, keywords, to_gpu)
        if name in ("numpy", "__array__"):
            if not keywords.get("force"):
                raise DeviceError("A tensor on the GPU cannot become a NumPy array.")
            self.note(self.reads)
            return function(*arguments, **keywords).copy()
        if name in ("__getitem__", "__setitem__", "copy_"):
            self._index(*((arguments[0], ..., arguments[1]) if name == "copy_" else arguments))
            to_gpu = _on_gpu(arguments[0])
        elif host and there:
            in_place = name.endswith("_") and (name[-2] != "_" or name.startswith("__i"))
            written = keywords.get("out", tensors[0] if in_place else there[0])
            if name in JOINS or any(each.ndim for each in host) or not _on_gpu(written):
                raise DeviceError(f"{name} got tensors on both the GPU and the host.")
        reads = name in READS or _sized_by_values(name, arguments, keywords)
        if reads:
            self.note(self.reads)
        watched = not reads and any(each.ndim == 0 for each in there)
        with _AsNumbers(self) if watched else nullcontext():
            result = function(*arguments, **keywords)
        return _marked(result) if to_gpu else result

    def _move(self, name, tensor, *arguments, **keywords):
        before, like = _on_gpu(tensor), arguments[0] if arguments else None
        if isinstance(like, Tensor):
            after, dtype = _on_gpu(like), like.dtype
        else:
            copy = keywords.pop("copy", False)
            device, dtype, *_ = torch._C._nn._parse_to(*arguments, **keywords)
            after = (
                (device.type if device else name) == "cuda" if device or name != "to" else before
            )
            keywords["copy"] = copy
        if after != before:
            self.note(self.uploads if after else self.reads)
        moved = tensor.to(
            dtype or tensor.dtype,
            copy=after != before or keywords.get("copy", False),
            memory_format=keywords.get("memory_format", torch.preserve_format),
        )
        return _marked(moved) if after else moved

    def _from_data(self, function, arguments, keywords, to_gpu):
        data = arguments[function.__name__ == "new_tensor"]
        result = function(*arguments, **keywords)
        if not (isinstance(data, Tensor) and _on_gpu(data) == to_gpu):
            if any(map(_on_gpu, _tensors([data]))):
                self.note(self.reads)
            if function.__name__ != "new_tensor" and keywords.get("device") is None:
                to_gpu = False  # a list's tensors are taken as numbers
            if to_gpu:
                self.note(self.uploads)
            result = result.clone()
        return _marked(result) if to_gpu else result

    def _index(self, tensor, index, value=None):
        """As in ATen's TensorIndexing.h: a 0-dim index is a number, and slices can be copied to."""
        parts = index if isinstance(index, tuple) else (index,)
        arrays = [each for each in parts if isinstance(each, list) or getattr(each, "ndim", 0)]
        there = [each for each in arrays if isinstance(each, Tensor) and _on_gpu(each)]
        if there and not _on_gpu(tensor):
            raise DeviceError("A tensor on the host is indexed by one on the GPU.")
        if len(there) < len(arrays) and _on_gpu(tensor):
            self.note(self.uploads)
        given = isinstance(value, Tensor)
        if given and _on_gpu(value) != _on_gpu(tensor):
            if arrays and (value.ndim or _on_gpu(value)):
                raise DeviceError("Values are put at indices on another device.")
            if value.ndim or _on_gpu(value):
                self.note(self.reads if _on_gpu(value) else self.uploads)
        number = value is not None and not (given and (value.ndim or _on_gpu(value)))
        if number and not arrays and tensor[index].ndim == 0:
            self.note(self.uploads)
        fills = number and len(arrays) == 1  # becomes masked_fill_
        if not fills and any(each.dtype == torch.bool for each in there):
            self.note(self.reads)


class _AsNumbers(TorchDispatchMode):
    """Sees the reads of 0-dim tensors that are given for numbers: a size, an index, an `alpha`."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        name = function.overloadpacket.__name__
        if name in ("item", "_local_scalar_dense") and _on_gpu(arguments[0]):
            self.gpu.note(self.gpu.reads)
        return function(*arguments, **(keywords or {}))


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.on_gpu = torch.device(device).type == "cuda"
        return generator


def _sized_by_values(name, arguments, keywords):
    if name == "repeat_interleave":
        repeats = keywords.get("repeats", arguments[:2][-1])
        return isinstance(repeats, Tensor) and "output_size" not in keywords
    return name == "where" and len(arguments) + len(keywords) == 1


def _tensors(values):
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += _tensors(value)
        elif isinstance(value, slice):
            found += _tensors([value.start, value.stop])
    return found


def _on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def _marked(result):
    for tensor in _tensors([result]):
        tensor.untyped_storage().on_gpu = True
    return result
