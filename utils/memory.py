"""Reuse freed memory, so that a compiled call does not get its working memory from the kernel anew."""

import ctypes
import sys

# These are from glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Make `malloc` reuse freed memory for the rest of this process. Call it before JAX starts its threads.

    On a CPU, XLA allocates one large buffer for each call. By default glibc maps such a buffer afresh, and every
    page of it faults again. It always does so in a thread with an arena of its own, so all threads share the main one.
    """
    if sys.platform == 'linux':
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
