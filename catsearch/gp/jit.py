"""The numba settings that all compiled code shares, and a disk cache that is never stale or fatal."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted


@cache
def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _source_files(function: Callable[..., Any]) -> set[str]:
    """The function's own file, and those of the compiled functions that it can call, however indirectly."""
    files, waiting = {__file__}, [function]
    while waiting:
        if (path := inspect.getfile(caller := waiting.pop())) not in files:
            files.add(path)
            waiting += [value.py_func for value in caller.__globals__.values() if is_jitted(value)]
    return files


class _DiskCache(FunctionCache):
    """numba's own cache misses edits to a callee in another file, and raises if it is damaged or full."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = sorted(map(_digest, _source_files(function)))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # the code is compiled and runs, whether or not it can be kept
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, cached on disk where any folder can be written."""
    settings: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}} | options
    dispatcher: Any = numba.njit(**settings)(function)
    with suppress(RuntimeError, OSError):
        dispatcher._cache = _DiskCache(function)
    return dispatcher


# For loops that add up many numbers, which vectorise only if the order of the sum is free.
compiled_sums = partial(compiled, fastmath={"contract", "reassoc"})
