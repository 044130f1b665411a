"""The closed loop, on a simulated phantom and arm."""

from launch import LaunchDescription
from us_dnn_node.launching.description import describe


def generate_launch_description() -> LaunchDescription:
    """Return the `sim` pipeline."""
    return describe("sim")
