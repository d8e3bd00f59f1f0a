"""Where the numbers are computed."""

import torch

from unblur.errors import InputError


def resolve_device(name: str | torch.device) -> torch.device:
    """The device called `name`; `auto` is a CUDA GPU, or else the processor.

    Other accelerators, such as Apple's MPS, lack operations that the search needs.
    """
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator if accelerator and accelerator.type == "cuda" else torch.device("cpu")
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"{name!r} is not a device. Use auto, cpu or cuda.") from None
    if device.type != "cpu" and (
        accelerator is None
        or device.type != accelerator.type
        or (device.index or 0) >= torch.accelerator.device_count()
    ):
        raise InputError(f"The device {name} is not available here. Use cpu or auto.")
    return device
