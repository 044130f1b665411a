"""Running a pipeline's processes where `ros2 launch` is absent."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from us_dnn_node.launching.demo_verdict import LoopRecord
from us_dnn_node.launching.network import CHOICE, LOCAL, checked_network, warn_of_unused_settings
from us_dnn_node.launching.pipelines import DISPENSABLE, launched_environment

Listener = Callable[[LoopRecord], AbstractContextManager[Callable[[float], None]]]
"""Fills in a record. Its context gives a function that listens for up to so many seconds."""

_GRACE_S = 8.0  # A node may be in the middle of compiling its kernels.
_POLL_S = 0.02  # Short enough that a stop seems immediate.


def stop_requests(*further: int) -> list[int]:
    """Catch the signals that ask for an exit, and return the list that they are added to."""
    received: list[int] = []
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # It is, under nohup.
        further += (signal.SIGHUP,)
    for number in (signal.SIGINT, signal.SIGTERM, *further):
        signal.signal(number, lambda number, _frame: received.append(number))
    return received


def start_node(name: str, ros_arguments: Sequence[str]) -> "subprocess.Popen[bytes]":
    """Start a node that does not outlive this process, and that has this process's network."""
    return subprocess.Popen(
        [sys.executable, "-m", "us_dnn_node", "node", name, "--ros-args", *ros_arguments],
        env=os.environ | launched_environment(name, os.environ.get(CHOICE, LOCAL)),
        preexec_fn=os.setpgrp,  # Ctrl-C reaches only this process.
    )


def supervise(
    nodes: Mapping[str, Sequence[str]],
    duration_s: float | None,
    network: str | None = None,
    listener: Listener | None = None,
) -> int:
    """Run the nodes until a signal, the duration or the end of one; return the exit status.

    With a `listener`, a run that lasts its whole duration fails if its loop never ran.
    """
    os.environ[CHOICE] = network = checked_network(network)
    warn_of_unused_settings(network)
    stops = stop_requests(signal.SIGTSTP)  # After Ctrl-Z, the arm would move on unwatched.
    end_s = math.inf if duration_s is None else time.monotonic() + duration_s
    children: dict[str, subprocess.Popen[bytes]] = {}
    record = LoopRecord()
    try:
        for name, arguments in nodes.items():
            children[name] = start_node(name, arguments)
        running = dict(children)
        with listener(record) if listener else nullcontext(time.sleep) as wait:
            while _may_go_on(running) and not stops and time.monotonic() < end_s:
                wait(_POLL_S)
        lasted = time.monotonic() >= end_s
    finally:
        _end(children)
    # SIGTERM ends a node that has not yet set its handlers, and SIGALRM one that has finished.
    orderly = (0, -signal.SIGTERM, -signal.SIGALRM)
    status = int(any(child.returncode not in orderly for child in children.values()))
    if listener and duration_s is not None and lasted:
        verdict = record.verdict(duration_s)
        if verdict.words:
            print(verdict.words, file=sys.stderr)
        return status or verdict.status
    return status


def _may_go_on(running: dict[str, subprocess.Popen[bytes]]) -> bool:
    """Take the nodes that have ended out of `running`, and return whether the rest can go on."""
    for name in [name for name, child in running.items() if child.poll() is not None]:
        del running[name]
        if name != DISPENSABLE:
            print(f"The {name} node has ended; stopping the others.", file=sys.stderr)
            return False
        if running:
            print(f"The {name} node has ended; the others go on.", file=sys.stderr)
    return bool(running)


def _end(children: Mapping[str, subprocess.Popen[bytes]]) -> None:
    for child in children.values():
        child.terminate()
        child.send_signal(signal.SIGCONT)
    deadline_s = time.monotonic() + _GRACE_S
    for name, child in children.items():
        try:
            child.wait(max(deadline_s - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            print(f"The {name} node did not end in {_GRACE_S:g} s; killing it.", file=sys.stderr)
            child.kill()
            child.wait()
