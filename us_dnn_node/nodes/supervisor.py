"""Running a pipeline's processes where `ros2 launch` is absent."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence

from us_dnn_node.nodes.network import CHOICE, LOCAL, checked_network, warn_of_unused_settings
from us_dnn_node.nodes.pipelines import DISPENSABLE, launched_environment
from us_dnn_node.nodes.process import stop_requests

_GRACE_S = 8.0  # A node may be in the middle of compiling its kernels.


def start_node(name: str, ros_arguments: Sequence[str]) -> "subprocess.Popen[bytes]":
    """Start a node that does not outlive this process, and that has this process's network."""
    return subprocess.Popen(
        [sys.executable, "-m", "us_dnn_node", "node", name, "--ros-args", *ros_arguments],
        env=os.environ | launched_environment(name, os.environ.get(CHOICE, LOCAL)),
        preexec_fn=os.setpgrp,  # Ctrl-C reaches only this process.
    )


def supervise(
    nodes: Mapping[str, Sequence[str]], duration_s: float | None, network: str | None = None
) -> int:
    """Run the nodes until a signal, the duration or the end of one; return the exit status."""
    os.environ[CHOICE] = checked_network(network)
    warn_of_unused_settings(os.environ[CHOICE])
    stops = stop_requests(signal.SIGTSTP)  # After Ctrl-Z, the arm would move on unwatched.
    end_s = math.inf if duration_s is None else time.monotonic() + duration_s
    children: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for name, arguments in nodes.items():
            children[name] = start_node(name, arguments)
        running = list(children)
        while running and not stops and time.monotonic() < end_s:
            if ended := next((name for name in running if children[name].poll() is not None), None):
                running.remove(ended)
                if ended != DISPENSABLE:
                    print(f"The {ended} node has ended; stopping the others.", file=sys.stderr)
                    break
                if running:
                    print(f"The {ended} node has ended; the others go on.", file=sys.stderr)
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
