"""Stands in for MoveIt Servo, the trajectory controller behind it, and a UR that only translates.

Its own parameters set the scene:

- `halt`: the status code that Servo gives to a command.
- `old`: Servo behaves as before 2.12.2.
- `waiting`: Servo has seen no joint move yet.
- `controller`: the name of the driver's controller.
- `speed_percent`: the arm's speed scaling; 0 is a protective stop.
- `admits_it`: if false, the driver reports full speed whatever the arm does.
"""

import contextlib
import math
import time

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped, TwistStamped, Vector3
from moveit_msgs.msg import ServoStatus
from moveit_msgs.srv import ServoCommandType
from rclpy.node import Node
from std_msgs.msg import Empty, Float64
from std_srvs.srv import SetBool

from us_dnn_node.geometry.pose import Pose
from us_dnn_node.nodes.common.conversions import pose_message
from us_dnn_node.recordings.messages import read_twist

PERIOD_S = 0.01
TOP_SPEED_M_S = 0.03
POINTING_DOWN = (1.0, 0.0, 0.0, 0.0)
SCENE = {
    "halt": ServoStatus.NO_WARNING,
    "old": False,
    "waiting": False,
    "controller": "scaled_joint_trajectory_controller",
    "speed_percent": 100.0,
    "admits_it": True,
}


class StandIn(Node):
    def __init__(self):
        super().__init__("servo_node", automatically_declare_parameters_from_overrides=True)
        for name, default in SCENE.items():
            if not self.has_parameter(name):
                self.declare_parameter(name, default)
        self.measured_m = np.array([0.4, 0.0, 0.3])
        self.planned_m = self.measured_m  # What Servo adds the next command to.
        self.goal_m = self.measured_m  # Where the controller is taking the arm.
        self.velocity_m_s, self.commanded_s, self.ticked_s = None, -math.inf, time.monotonic()
        self.status, self.selected = ServoStatus(), ServoCommandType.Request.JOINT_JOG

        self.create_service(ServoCommandType, "~/switch_command_type", self.on_switch)
        self.create_service(SetBool, "~/pause_servo", self.on_unpause)
        self.create_subscription(TwistStamped, "~/delta_twist_cmds", self.on_twist, 1)
        self.create_subscription(Empty, f"{self.scene('controller')}/joint_trajectory", print, 1)
        self.statuses = self.create_publisher(ServoStatus, "~/status", 1)
        self.backlogs = self.create_publisher(Vector3, "~/backlog", 1)
        self.poses = self.create_publisher(PoseStamped, "tcp_pose_broadcaster/pose", 1)
        self.scalings = self.create_publisher(
            Float64, "speed_scaling_state_broadcaster/speed_scaling", 1
        )
        self.create_timer(PERIOD_S, self.tick)

    def scene(self, name):
        return self.get_parameter(name).value

    def on_switch(self, request, response):
        self.selected, response.success = request.command_type, True
        return response

    def on_unpause(self, _request, response):
        response.success = True
        response.message = "Servoing enabled" if self.scene("old") else "Not paused."
        return response

    def on_twist(self, message):
        """The status changes only with a command, and a collision outlasts a command of zero."""
        if self.selected == ServoCommandType.Request.TWIST:
            self.velocity_m_s, self.commanded_s = read_twist(message, "base")[:3], time.monotonic()
            halt = self.scene("halt")
            halted = self.velocity_m_s.any() or halt == ServoStatus.HALT_FOR_COLLISION
            self.status.code = halt if halted else ServoStatus.NO_WARNING

    def tick(self):
        now_s = time.monotonic()
        step_s, self.ticked_s = now_s - self.ticked_s, now_s
        if now_s - self.commanded_s < self.scene("moveit_servo.incoming_command_timeout"):
            self.goal_m = self.planned_m = self.planned_m + self.velocity_m_s * step_s
        elif not self.scene("old"):
            self.planned_m = self.measured_m  # The controller is not told, and keeps its goal.
        reach_m = TOP_SPEED_M_S * self.scene("speed_percent") / 100 * step_s
        self.measured_m = self.measured_m + (self.goal_m - self.measured_m).clip(-reach_m, reach_m)

        pose = Pose(self.measured_m.tolist(), POINTING_DOWN)
        self.poses.publish(pose_message(pose, self.get_clock().now().to_msg()))
        x, y, z = (self.goal_m - self.measured_m).tolist()
        self.backlogs.publish(Vector3(x=x, y=y, z=z))
        percent = self.scene("speed_percent") if self.scene("admits_it") else 100.0
        self.scalings.publish(Float64(data=percent))
        if not self.scene("waiting"):
            self.statuses.publish(self.status)


rclpy.init()
with contextlib.suppress(KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
    rclpy.spin(StandIn())
