"""Makes glibc keep freed host memory for the next tensor.

glibc hands large blocks back to the kernel at once, so each pass would pay a page fault for every
4 KB of its activations. In a virtual machine that costs as much as a third of the arithmetic.
"""

import ctypes
import gc
import platform
from functools import cache

_LARGEST_KEPT = 2**25  # Blocks of more bytes, such as logits, would fragment the heap.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # These come from malloc.h.


@cache
def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def release_memory() -> None:
    """Returns a dropped model's memory, which reference cycles and per-thread heaps would hold."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
