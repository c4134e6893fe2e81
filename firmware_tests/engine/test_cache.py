"""Numba's cache after a power cut, and on a full disk."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.native

SCRIPT = """
import pathlib, resource, signal, sys
from edge_pad._base import bind_kernel, kernel

def twice(x):
    return 2 * x

def start():
    compiled = kernel(None)(twice)
    assert bind_kernel(compiled, 21)() == 42
    return "cached" if compiled.stats.cache_hits else "compiled"

def spoil(pattern, damage):
    [path] = pathlib.Path(sys.argv[1]).rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))

def zero_the_code(content):
    start = content.index(b"\\x7fELF") + 64
    return content[:start] + bytes(256) + content[start + 256 :]

print(start(), start())
for pattern in ("*.nbi", "*.nbc"):
    for damage in (lambda old: b"", lambda old: old[: len(old) // 2], lambda old: bytes(len(old))):
        spoil(pattern, damage)
        print(start(), start())
spoil("*.nbc", zero_the_code)
print(start(), start())

spoil("*.nbi", lambda content: b"")
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
print(start(), start())
"""


def test_a_damaged_cache_is_written_anew_and_a_full_disk_does_not_stop_a_start(tmp_path):
    pytest.importorskip("numba")
    (tmp_path / "starts.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "EDGE_PAD_NUMBA": "1"}
    command = [sys.executable, tmp_path / "starts.py", tmp_path / "cache"]
    lines = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    assert lines == ["compiled cached"] * 8 + ["compiled compiled"]
