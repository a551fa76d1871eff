"""Shortens the first run, by compiling its later kernels in other processes.

numba compiles one kernel at a time in a process. Each worker compiles a third of the meter's into
the disk cache, where the main process finds them by the time it has compiled the front end.
Nothing waits for a worker, so one that fails or is late costs only time.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, Popen

import numpy as np
from numba.core import event


def compile_model_kernels() -> None:
    """Run the default model on no blocks."""
    from ilstream.hearing.front_end import Blocks
    from ilstream.models.catalogue import load_model

    arrays = (np.zeros((0,) * dimension_count, np.float32) for dimension_count in (3, 3, 1, 1, 2))
    load_model("default").start()(Blocks(*arrays))


def compile_stage_kernels() -> None:
    """Run the stages that follow the model on no blocks."""
    from ilstream.models.catalogue import load_model
    from ilstream.models.outputs import create_outputs
    from ilstream.pipeline.channel import ChannelPipeline
    from ilstream.pipeline.onsets import OnsetDetector
    from ilstream.pipeline.options import Options
    from ilstream.pipeline.rows import create_rows

    model, spectrogram, rows = (
        load_model("default"),
        np.zeros((0, 0, 0), np.float32),
        create_rows(0),
    )
    ChannelPipeline(16_000, model, Options()).interpret_outputs(
        create_outputs(0), spectrogram, [], rows
    )
    OnsetDetector().process(rows, model.threshold)


class _WorkerStarter(event.Listener):
    """Starts the workers at the first compilation."""

    def __init__(self) -> None:
        self.workers: list[Popen[bytes]] = []
        has_spare_core = (os.process_cpu_count() or 1) > 1
        self._jobs = [compile_model_kernels, compile_stage_kernels] if has_spare_core else []

    def on_start(self, _event: event.Event) -> None:
        while self._jobs:
            name = self._jobs.pop().__name__
            command = [sys.executable, "-P", "-c", f"from {__name__} import {name}; {name}()"]
            with suppress(OSError):
                self.workers.append(Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL))

    def on_end(self, _event: event.Event) -> None:
        pass


@contextmanager
def compile_in_parallel() -> Iterator[None]:
    """Return a context in which a compilation starts the workers. They end with the context."""
    starter = _WorkerStarter()
    try:
        with event.install_listener("numba:compile", starter):
            yield
    finally:
        for worker in starter.workers:
            worker.kill()
            worker.wait()
