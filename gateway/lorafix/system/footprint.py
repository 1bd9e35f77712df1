"""Keeping a long-running process small."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # see mallopt(3)
OWN_MAPPING_FROM_BYTES = 1 << 20
KEPT_FREE_BYTES = 16 << 20  # until `release`; with less, a solve spends half its time on page faults

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def economise() -> None:
    """Call before importing anything heavy."""
    if _GLIBC:  # by default each thread has a heap of its own, which grows to hold its largest arrays
        _GLIBC.mallopt(M_ARENA_MAX, 1)
        _GLIBC.mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM_BYTES)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES)


def release() -> None:
    """Give freed pages back to the system."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
