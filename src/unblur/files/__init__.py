"""Picture and kernel files: only the blur may change between reading one and writing it."""

from unblur.files.access import read, write
from unblur.files.disk import atomic
from unblur.files.kernels import read_kernel, read_kernels, write_kernel, write_kernels
from unblur.files.picture import MAX_PIXELS, Metadata, Picture

__all__ = [
    "MAX_PIXELS",
    "Metadata",
    "Picture",
    "atomic",
    "read",
    "read_kernel",
    "read_kernels",
    "write",
    "write_kernel",
    "write_kernels",
]
