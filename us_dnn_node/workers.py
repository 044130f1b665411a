"""Processes that share a job."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
"""The variables that keep the libraries of a process from each starting a thread per core."""


def worker_pool(count: int) -> ProcessPoolExecutor:
    """Return fresh processes of one thread each, as together they already fill the cores."""
    os.environ.update({**ONE_THREAD, **os.environ})
    return ProcessPoolExecutor(count, get_context("spawn"))
