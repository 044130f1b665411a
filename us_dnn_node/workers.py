"""Processes that share a job."""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
"""The variables that keep the libraries of a process from each starting a thread per core."""


@contextmanager
def worker_pool(count: int) -> Iterator[ProcessPoolExecutor]:
    """Give fresh processes of one thread each, as together they already fill the cores."""
    added = {name: value for name, value in ONE_THREAD.items() if name not in os.environ}
    os.environ.update(added)
    try:
        with ProcessPoolExecutor(count, get_context("spawn")) as pool:
            yield pool
    finally:
        for name in added:
            del os.environ[name]
