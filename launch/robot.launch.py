"""The closed loop on a real robot and scanner. It starts disarmed."""

from launch import LaunchDescription
from us_dnn_node.launching.description import describe


def generate_launch_description() -> LaunchDescription:
    """Return the `robot` pipeline."""
    return describe("robot")
