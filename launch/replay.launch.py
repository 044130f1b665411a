"""A frame file or bag through the network to the viewer. Nothing moves."""

from launch import LaunchDescription
from us_dnn_node.launching.description import describe


def generate_launch_description() -> LaunchDescription:
    """Return the `replay` pipeline."""
    return describe("replay")
