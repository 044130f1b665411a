"""The demo between real processes: start-up, frame rate, load and centring."""

import statistics
import tempfile
import time
from collections.abc import Iterator

import numpy as np
import psutil
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped
from harness import Observer, Program, us_dnn, wait_for
from sensor_msgs.msg import Image

from us_dnn_node.recordings.messages import seconds

WINDOW_S = 20


def measure() -> Iterator[tuple[str, str]]:
    """Yield the figures of the `static` and `breathing` scenarios."""
    for nothing_of, variables in [
        ("compiled kernels", ["NUMBA_CACHE_DIR"]),
        ("compiled kernels or bytecode", ["NUMBA_CACHE_DIR", "PYTHONPYCACHEPREFIX"]),
    ]:
        with tempfile.TemporaryDirectory() as cache:
            first_s = _first_mask_s(dict.fromkeys(variables, cache))
        yield f"First mask, with no {nothing_of}", f"{first_s:.1f} s"
    _first_mask_s({})  # This fills the usual caches.
    yield "First mask, on later runs", f"{_first_mask_s({}):.1f} s"
    yield from _static()
    yield from _breathing()


def cores_used(processes: list[psutil.Process], duration_s: float) -> float:
    """Wait for this long, and return how many cores the processes kept busy."""

    def used_s() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before_s = used_s()
    time.sleep(duration_s)
    return (used_s() - before_s) / duration_s


def _first_mask_s(variables: dict[str, str]) -> float:
    """Return the time to the demo's first mask. Python may save bytecode, as for any user."""
    with Observer() as observer:
        masks, began_s = observer.watch(Image, "us/mask"), time.time()
        with Program(us_dnn("demo"), variables | {"PYTHONDONTWRITEBYTECODE": ""}):
            wait_for(lambda: masks, "a mask")
        return observer.arrivals_s["us/mask"][0] - began_s


def _static() -> Iterator[tuple[str, str]]:
    with Observer() as observer:
        masks = observer.watch(Image, "us/mask", lambda mask: seconds(mask.header.stamp))
        observer.watch(DiagnosticArray, "/diagnostics")
        with Program(us_dnn("demo")) as demo:
            wait_for(lambda: masks, "a mask")
            time.sleep(4)  # The probe has then centred the cyst.
            count, processes = len(masks), [demo.process, *demo.process.children()]
            cores = cores_used(processes, WINDOW_S)
            count = len(masks) - count
            yield "Masks a second", f"{count / WINDOW_S:.1f}"
            yield "Cores used by all processes", f"{cores:.2f}"
            memory = sum(p.memory_full_info().pss for p in processes)
            yield "Memory of all processes (PSS)", f"{memory / 1e6:.0f} MB"
            ages_ms = (
                1e3 * np.subtract(observer.arrivals_s["us/mask"][: len(masks)], masks)[-count:]
            )
            median, worst = np.percentile(ages_ms, [50, 99])
            yield (
                "Pose to mask received, median and 99th percentile",
                f"{median:.0f} and {worst:.0f} ms",
            )
            ticks_ms = [r["longest_tick_ms"] for r in observer.diagnostics("guard")[-WINDOW_S:]]
            yield (
                "Guard's longest gap between commands in a second, median and worst",
                f"{statistics.median(ticks_ms):.0f} and {max(ticks_ms):.0f} ms",
            )


def _breathing() -> Iterator[tuple[str, str]]:
    with Observer() as observer, Program(us_dnn("demo", "--scenario", "breathing")):
        errors_m = observer.watch(PointStamped, "sim/target", lambda truth: truth.point.x)
        wait_for(lambda: len(errors_m) > 480, "16 s of frames")
        rms_m = np.sqrt(np.mean(np.square(errors_m[120:480])))
        yield "Lateral error in `breathing`, RMS", f"{rms_m * 1e3:.2f} mm"
