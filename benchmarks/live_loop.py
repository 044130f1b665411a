"""The demo between real processes: start-up, frame rate, load and centring."""

import statistics
import tempfile
import time
from collections.abc import Iterator

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped
from harness import Observer, Program, us_dnn, wait_for
from sensor_msgs.msg import Image

from us_dnn_node.recordings.messages import seconds

WINDOW_S = 20


def measure() -> Iterator[tuple[str, str]]:
    """Yield the figures of the `static` and `breathing` scenarios."""
    yield from _static()
    yield from _breathing()


def _static() -> Iterator[tuple[str, str]]:
    with Observer() as observer, tempfile.TemporaryDirectory() as cache:
        masks = observer.watch(Image, "us/mask", lambda mask: seconds(mask.header.stamp))
        truth = observer.watch(PointStamped, "sim/target")
        observer.watch(DiagnosticArray, "/diagnostics")
        began_s = time.time()
        cold = {"NUMBA_CACHE_DIR": cache, "PYTHONPYCACHEPREFIX": cache}
        with Program(us_dnn("demo"), cold) as demo:
            wait_for(lambda: masks, "a mask")
            first_s = observer.arrivals_s["us/mask"][0]
            yield "First mask, with no compiled kernels or bytecode", f"{first_s - began_s:.1f} s"
            time.sleep(4)
            last_off_s = max(seconds(m.header.stamp) for m in truth if abs(m.point.x) > 0.5e-3)
            yield "From the first mask at 12 mm to within 0.5 mm", f"{last_off_s - first_s:.2f} s"
            yield "Overshoot", f"{max(0, -min(m.point.x for m in truth)) * 1e3:.2f} mm"

            processes = [demo.process, *demo.process.children()]
            count, used_s = len(masks), sum(sum(p.cpu_times()[:2]) for p in processes)
            time.sleep(WINDOW_S)
            count, used_s = (
                len(masks) - count,
                sum(sum(p.cpu_times()[:2]) for p in processes) - used_s,
            )
            yield "Masks a second", f"{count / WINDOW_S:.1f}"
            yield "Cores used by all processes", f"{used_s / WINDOW_S:.2f}"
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
