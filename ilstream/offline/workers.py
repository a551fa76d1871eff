"""Running one function over many tasks, on several cores or on a Dask cluster."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, closing, contextmanager

from ilstream.errors import IlstreamError, InputError
from ilstream.offline.interrupts import interrupt_guard, override_signal_handlers

_CONNECT_TIMEOUT_S = 10
_PARENT_POLL_S = 0.5


def run_tasks[Task, Output](
    function: Callable[[Task], Output],
    tasks: Iterable[Task],
    *,
    jobs: int,
    prepare_retry: Callable[[Task], Task],
    report_crash: Callable[[Task], Output],
) -> Generator[tuple[int, Output]]:
    """Yield each task's index and output as soon as a worker has it. `jobs` -1 uses every core.

    A worker's crash terminates the other workers. Each task that had been dispatched is then
    passed through `prepare_retry` and run alone; if it crashes again, its output is
    `report_crash(task)`. Inside `joblib.parallel_config`, that backend is used.
    """

    def dispatch_tasks() -> Iterator[tuple[int, Task]]:
        for index, task in remaining_tasks:
            dispatched_tasks[index] = task
            yield index, task

    remaining_tasks = enumerate(tasks)
    dispatched_tasks: dict[int, Task] = {}
    while True:
        try:
            with closing(_run_in_parallel(function, dispatch_tasks(), jobs)) as outputs:
                for index, output in outputs:
                    del dispatched_tasks[index]
                    yield index, output
            return
        except _get_crash_error_types():
            if not dispatched_tasks:  # no task can have caused it
                raise
        for index in sorted(dispatched_tasks):
            task = prepare_retry(dispatched_tasks.pop(index))
            try:
                yield from _run_in_parallel(function, [(index, task)], jobs)
            except _get_crash_error_types():
                yield index, report_crash(task)


def _get_crash_error_types() -> tuple[type[Exception], ...]:
    dask = sys.modules.get("distributed")
    return (BrokenExecutor, dask.KilledWorker) if dask else (BrokenExecutor,)


def _call_with_index[Task, Output](
    function: Callable[[Task], Output], index: int, task: Task
) -> tuple[int, Output]:
    return index, function(task)


def _run_in_parallel[Task, Output](
    function: Callable[[Task], Output], tasks: Iterable[tuple[int, Task]], jobs: int
) -> Generator[tuple[int, Output]]:
    import joblib

    # Cancelling the remaining tasks when the caller stops early is intended.
    warnings.filterwarnings("ignore", ".*adjusting the input task iterator", module="joblib")
    try:
        parallel = joblib.Parallel(
            jobs,
            return_as="generator_unordered",
            batch_size=1,  # a batch would hold finished results back behind a long task
            initializer=_initialize_worker,
            initargs=(os.getpid(),),
        )
    except ValueError as error:
        raise InputError(f'{error}: use the "loky", "threading" or "dask" backend') from None
    with _ignore_terminal_signals():  # joblib's processes inherit this while they start
        outputs = parallel(joblib.delayed(_call_with_index)(function, *task) for task in tasks)
    with closing(outputs):
        while True:
            with interrupt_guard.interruptible():
                output = next(outputs, None)
            if output is None:
                return
            yield output


def _ignore_terminal_signals() -> AbstractContextManager[None]:
    """Ignore the signals that a terminal sends to all of its processes."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [number for number in signal.Signals if number.name in ("SIGINT", "SIGHUP")]
    return override_signal_handlers(numbers if is_main_thread else [], signal.SIG_IGN)


def _initialize_worker(parent_id: int) -> None:
    """Leave Ctrl-C to the parent process, and exit if it dies."""

    def exit_with_parent() -> None:
        if sys.platform == "win32" and (parent := multiprocessing.parent_process()):
            parent.join()
        else:
            while os.getppid() == parent_id:
                time.sleep(_PARENT_POLL_S)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(200_000)  # collections that find no garbage slow numba's import
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def connect_dask_cluster(address: str) -> Iterator[None]:
    """Make `run_tasks` use the cluster whose scheduler is at `address`."""
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise IlstreamError('a cluster needs Dask: pip install "dask[distributed]"') from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise IlstreamError(f"no Dask scheduler answers at {address}: {error}") from None
    with client, joblib.parallel_config(backend="dask"):
        yield
