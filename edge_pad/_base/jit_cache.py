"""Numba's cache of compiled kernels, made safe for a board that loses power. Import it only where Numba is installed.

A power cut can leave a cache file empty, cut short, or with a block of zeros in its machine code. Numba would then fail
or crash at every start. Here any such file counts as missing, and is written anew.
"""

import contextlib
import pickle
import zlib
from typing import Any

from numba.core import caching, serialize
from numba.core.runtime import rtsys


class _Checked(caching.CompileResultCacheImpl):
    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(content), content

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, content = stored
        if zlib.crc32(content) != checksum:
            raise ValueError("a cached kernel is damaged")
        return super().rebuild(context, pickle.loads(content))


class ForgivingCache(caching.FunctionCache):
    _impl_class = _Checked

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba would first import all that its compiler knows, which is a third of the start-up.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with contextlib.suppress(OSError):
                self.flush()  # saving reads the index first, so it must be a sound one
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or a damaged index that cannot be replaced
            super().save_overload(signature, compiled)
