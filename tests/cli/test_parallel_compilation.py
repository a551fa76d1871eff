"""The first run's workers compile the very kernels that the meter needs."""

from subprocess import Popen

import numba
import pytest

from ilstream.cli import parallel_compilation
from ilstream.compilation_progress import watch_compilation
from ilstream.meter import warm_up


def test_the_workers_jobs_use_the_meters_own_signatures():
    warm_up()
    compilations = []
    with watch_compilation(compilations.append):
        parallel_compilation.compile_model_kernels()
        parallel_compilation.compile_stage_kernels()
    assert compilations == []


@pytest.mark.slow
@pytest.mark.parametrize(("core_count", "expected_count"), [(1, 0), (2, 2)])
def test_workers_start_once_at_a_compilation_and_run_to_success(
    monkeypatch, core_count, expected_count
):
    workers = []

    def start_worker(*args, **kwargs):
        workers.append(Popen(*args, **kwargs))
        return workers[-1]

    monkeypatch.setattr(parallel_compilation, "Popen", start_worker)
    monkeypatch.setattr("os.process_cpu_count", lambda: core_count)
    with parallel_compilation.compile_in_parallel():
        assert workers == []
        double = numba.njit(lambda value: 2 * value)
        assert (double(1), double(1.5)) == (2, 3)
        assert [worker.wait() for worker in workers] == [0] * expected_count
