"""One node's process, from start to a clean exit."""

import gc
import os
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name

from us_dnn_node.errors import InputError, naming, suggestion
from us_dnn_node.launching.network import CHOICE, checked_network, warn_of_unused_settings
from us_dnn_node.launching.pipelines import LAUNCHER_PID, NODES, check_utf8, set_environment
from us_dnn_node.launching.supervisor import stop_requests
from us_dnn_node.workers import reuse_large_blocks

_CLEAN_UP_S = 4
"""Leaving ROS takes a fraction of a second, and the launcher waits twice this long."""


def _orphan_check() -> Callable[[], bool]:
    """Return a test of whether the launcher is gone.

    A killed launcher leaves its nodes running, and so does `ros2 launch` on SIGTERM.
    """
    launcher, parent = os.environ.get(LAUNCHER_PID), os.getppid()
    if launcher is None:
        return lambda: False
    gone_already = not Path("/proc", launcher).exists()
    return lambda: gone_already or os.getppid() != parent


def _chosen_network(option: str | None) -> str:
    if LAUNCHER_PID in os.environ:
        return checked_network(option or os.environ.get(CHOICE))
    network = checked_network(option)
    warn_of_unused_settings(network)
    return network


def run_node(name: str, ros_args: Sequence[str], network: str | None = None) -> None:
    """Spin a node until a signal. ROS outlives the signal, so the node can send a last zero.

    Without `network`, the node follows its launcher's choice.
    """
    if name not in NODES:
        raise InputError(f"node: {name} is unknown; {suggestion(name, NODES)}")
    stops, orphaned = stop_requests(), _orphan_check()
    if ros_args and ros_args[0] != "--ros-args":
        raise InputError(
            f"{ros_args[0]}: ROS reads parameters and remappings only after --ros-args"
        )
    for argument in ros_args:
        check_utf8(argument)
    reuse_large_blocks()
    set_environment(name, _chosen_network(network))
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from us_dnn_node.nodes.common.executor import LightExecutor

    node_class = resolve_name(NODES[name])
    with naming(name):
        try:
            rclpy.init(args=[name, *ros_args], signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InputError(str(error)) from None
        try:
            node = node_class()
            executor = LightExecutor(node)
            gc.freeze()  # A full collection of the libraries' objects would take many ticks.
            try:
                with node.presence.announcing_the_end():
                    while not stops and not orphaned():
                        executor.run_ready()
            finally:
                node.close()
                node.presence.linger()
                # Fast DDS can deadlock when it forgets another node's publisher just as its own
                # timers run, as may happen when all nodes leave at once. The work is done by now.
                if stops:
                    signal.signal(signal.SIGALRM, signal.SIG_DFL)
                    signal.alarm(_CLEAN_UP_S)
                node.destroy_node()
        finally:
            rclpy.shutdown()
