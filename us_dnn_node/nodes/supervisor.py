"""Running a pipeline's processes where `ros2 launch` is absent."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence

from us_dnn_node.nodes.pipelines import launched_environment
from us_dnn_node.nodes.process import stop_requests

_GRACE_S = 8.0  # A node may be in the middle of compiling its kernels.


def supervise(nodes: Mapping[str, Sequence[str]], duration_s: float | None) -> int:
    """Run the nodes until a signal, the duration or the end of one; return the exit status."""
    stops = stop_requests(signal.SIGTSTP)  # After Ctrl-Z, the arm would move on unwatched.
    end_s = math.inf if duration_s is None else time.monotonic() + duration_s
    children: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for name, arguments in nodes.items():
            children[name] = subprocess.Popen(
                [sys.executable, "-m", "us_dnn_node", "node", name, "--ros-args", *arguments],
                env=os.environ | launched_environment(name),
                preexec_fn=os.setpgrp,  # Ctrl-C reaches only this process.
            )
        while not stops and time.monotonic() < end_s:
            if ended := [name for name, child in children.items() if child.poll() is not None]:
                print(f"The {ended[0]} node has ended; stopping the others.", file=sys.stderr)
                break
            time.sleep(0.02)
    finally:
        _end(list(children.values()))
    # SIGTERM itself ends a node that has not yet set its handlers.
    return int(any(child.returncode not in (0, -signal.SIGTERM) for child in children.values()))


def _end(children: Sequence[subprocess.Popen[bytes]]) -> None:
    for child in children:
        child.terminate()
        child.send_signal(signal.SIGCONT)
    deadline_s = time.monotonic() + _GRACE_S
    for child in children:
        try:
            child.wait(max(deadline_s - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
