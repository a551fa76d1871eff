"""Kernels run, and are up to date, in any state of numba's cache."""

import errno
import os
import runpy

import numba
import pytest

SOURCE = "from ilstream.compiled import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"


@pytest.fixture
def define_kernel(tmp_path, monkeypatch):
    """Defines a kernel afresh, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    (tmp_path / "doubling.py").write_text(SOURCE)
    return lambda: runpy.run_path(str(tmp_path / "doubling.py"), run_name="builtins")["double"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:40], bytes.swapcase])
def test_a_damaged_cache_is_rebuilt(define_kernel, tmp_path, suffix, damage):
    define_kernel()(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert define_kernel()(2) == 4
    recompiled = define_kernel()
    assert (recompiled(3), len(recompiled.stats.cache_hits)) == (6, 1)


def test_an_edit_to_another_module_of_the_package_recompiles_a_kernel(define_kernel, monkeypatch):
    define_kernel()(1)
    monkeypatch.setattr("ilstream.compiled._hash_package_source", lambda: b"edited")
    recompiled = define_kernel()
    assert (recompiled(3), len(recompiled.stats.cache_hits)) == (6, 0)


def test_a_full_disk_costs_only_the_cache(define_kernel, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", raise_disk_full)
    assert define_kernel()(2) == 4
