"""One node's process, from start to a clean exit."""

import gc
import os
import signal
from collections.abc import Sequence
from importlib import import_module

from us_dnn_node.errors import InputError, naming, suggestion
from us_dnn_node.nodes.pipelines import NODES, environment


def stop_requests() -> list[int]:
    """Catch the signals that ask for an exit, and return the list that they are added to."""
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _frame: received.append(number))
    return received


def run_node(name: str, ros_args: Sequence[str]) -> None:
    """Spin a node until a signal. ROS outlives the signal, so the node can send a last zero."""
    if name not in NODES:
        raise InputError(f"node: {name} is unknown; {suggestion(name, NODES)}")
    stops = stop_requests()
    os.environ.update(environment())  # Read by the libraries below as they load.
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    node_class = getattr(import_module(f"us_dnn_node.nodes.{name}"), NODES[name])
    with naming(name):
        try:
            rclpy.init(args=[name, *ros_args], signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InputError(str(error)) from None
        try:
            node = node_class()
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            gc.freeze()  # A full collection of the libraries' objects would take many ticks.
            try:
                while not stops:
                    executor.spin_once()
            finally:
                node.close()
                node.destroy_node()
        finally:
            rclpy.shutdown()
