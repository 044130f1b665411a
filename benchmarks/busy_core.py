"""The `breathing` demo on two cores, beside a process that takes one of them whole."""

import os
import sys
import time
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from geometry_msgs.msg import PointStamped
from harness import Observer, Program, us_dnn, wait_for
from live_loop import cores_used
from us_dnn_msgs.msg import ServoStatus, TargetArray

SETTLING_S = 4  # One breath, in which the probe catches up with the cyst.


def measure(duration_s: float = 300) -> Iterator[tuple[str, str]]:
    """Yield the rate of masks, the centring error and the faults."""
    all_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(all_cores)[:2])  # The programs inherit this.
    try:
        yield from _run(duration_s)
    finally:
        os.sched_setaffinity(0, all_cores)


def _run(duration_s: float) -> Iterator[tuple[str, str]]:
    with (
        Program([sys.executable, "-c", "while True: pass"]) as busy,
        Observer() as observer,
        Program(us_dnn("demo", "--scenario", "breathing")) as demo,
    ):
        masks = observer.watch(TargetArray, "us/targets", lambda _: None)
        errors_m = observer.watch(PointStamped, "sim/target", lambda truth: truth.point.x)
        states = observer.watch(ServoStatus, "servo/status", lambda status: status.state)
        wait_for(lambda: masks, "a mask")
        time.sleep(SETTLING_S)
        first_mask, first_error, busy_s = len(masks), len(errors_m), busy.process.cpu_times().user
        cores = cores_used([demo.process, *demo.process.children()], duration_s)
        busy_cores = (busy.process.cpu_times().user - busy_s) / duration_s
        rms_m = np.sqrt(np.mean(np.square(errors_m[first_error:])))
        stays = [state for state, _ in groupby(states)]
        yield "Masks a second", f"{(len(masks) - first_mask) / duration_s:.1f}"
        yield "Lateral error, RMS", f"{1e3 * rms_m:.2f} mm"
        yield f"Faults in {duration_s / 60:g} minutes", str(stays.count(ServoStatus.FAULT))
        yield "Cores used by the demo, and by the busy process", f"{cores:.2f} and {busy_cores:.2f}"
