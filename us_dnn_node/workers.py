"""Setting up processes for heavy work."""

import ctypes
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context, parent_process

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
"""The variables that keep the libraries of a process from each starting a thread per core."""
CORES = len(os.sched_getaffinity(0))
_M_TRIM_THRESHOLD = -1  # This and the next are glibc's numbers for its malloc options.
_M_MMAP_THRESHOLD = -3


def reuse_large_blocks() -> None:
    """Have malloc keep frame-sized blocks, rather than have the kernel map and zero new ones."""
    ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # The most that glibc allows.
    ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def end_with_parent(*_: object) -> None:
    """Make this worker end when the process that started it does, even if that one is killed."""
    parent = parent_process()
    assert parent is not None

    def wait_and_end() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait_and_end, daemon=True).start()


@contextmanager
def worker_pool(count: int) -> Iterator[ProcessPoolExecutor]:
    """Give fresh processes of one thread each, as together they already fill the cores."""
    added = {name: value for name, value in ONE_THREAD.items() if name not in os.environ}
    pool = ProcessPoolExecutor(count, get_context("spawn"), initializer=end_with_parent)
    os.environ.update(added)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        for name in added:
            del os.environ[name]
