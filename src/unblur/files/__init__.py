"""Picture and kernel files: only the blur may change between reading one and writing it."""

from unblur.disk import atomic
from unblur.files.access import read, write
from unblur.files.blurs import is_blur_file, read_blurs, write_blurs
from unblur.files.kernels import read_kernel, read_kernels, write_kernel, write_kernels
from unblur.files.masks import read_mask
from unblur.files.picture import MAX_PIXELS, Metadata, Picture
from unblur.files.psfs import read_psfs
from unblur.files.stack import ZStack, as_pages, z_stacks

__all__ = [
    "MAX_PIXELS",
    "Metadata",
    "Picture",
    "ZStack",
    "as_pages",
    "atomic",
    "is_blur_file",
    "read",
    "read_blurs",
    "read_kernel",
    "read_kernels",
    "read_mask",
    "read_psfs",
    "write",
    "write_blurs",
    "write_kernel",
    "write_kernels",
    "z_stacks",
]
