"""A pipeline as `ros2 launch` wants it."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription
from us_dnn_node.launching.network import checked_network, warn_of_unused_settings
from us_dnn_node.launching.pipelines import DISPENSABLE, PIPELINES, launched_environment, plan


def describe(name: str) -> LaunchDescription:
    """Return the launch description of a pipeline. When a needed node ends, all do."""
    arguments = PIPELINES[name].arguments

    def start(context: LaunchContext) -> list[Node]:
        values = {key: context.launch_configurations[key] for key in arguments}
        network = checked_network(values["network"])
        warn_of_unused_settings(network)
        return [
            Node(
                package="us_dnn_node",
                executable=node,
                ros_arguments=ros_arguments,
                additional_env=launched_environment(node, network),
                output="screen",
                on_exit=None if node == DISPENSABLE else Shutdown(),
            )
            for node, ros_arguments in plan(name, values).items()
        ]

    declarations = [
        DeclareLaunchArgument(
            key, default_value=None if argument.required else "", description=argument.description
        )
        for key, argument in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])
