"""How every numba kernel in ilstream is compiled, and the arrays that they work on."""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Record = Any  # one entry of a structured array. In a kernel, its fields are attributes.

_CACHE_LINE_BYTES = 64
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    # All of fastmath except its promise that no NaN or infinity arrives.
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


@cache
def _hash_package_source() -> bytes:
    paths = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).digest()


class _Cache(FunctionCache):
    """numba's disk cache, keyed on the package's source and tolerant of disk errors."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba's own stamp covers the kernel's file, but not the constants that it imports.
        stamp = self._impl.locator.get_source_stamp(), _hash_package_source()
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Skip numba's import of its compiler, which takes a third of a short run."""
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # the disk is full, or a damaged index could not be replaced
            super().save_overload(sig, data)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first call, and cache the machine code on disk if a directory is writable."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # a read-only install with no writable home
        dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


def inner_kernel[F: Callable[..., Any]](function: F) -> F:
    """Declare a function that only kernels call. Without a Python wrapper it compiles sooner."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def create_record(**initial_values: Any) -> np.ndarray:
    """Return an array of one `Record` with these fields, as state between a kernel's calls."""
    fields = [
        (name, np.result_type(value), np.shape(value)) for name, value in initial_values.items()
    ]
    return np.array([tuple(initial_values.values())], np.dtype(fields, align=True))


def create_aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    buffer: np.ndarray = np.zeros(size + _CACHE_LINE_BYTES, dtype)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


def copy_aligned(values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """Return a copy that starts on a cache line."""
    copy = create_aligned_zeros(*values.shape, dtype=dtype)
    copy[...] = values
    return copy
