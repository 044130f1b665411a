# A Universal Robots e-Series arm through MoveIt Servo, set up as in docs/reference/robots.md.
pose_topic: /tcp_pose_broadcaster/pose
wrench_topic: /force_torque_sensor_broadcaster/wrench
command_topic: /servo_node/delta_twist_cmds
# The frame of the reported pose, not base_link. Unlike tool0, it stays right whatever TCP the pendant has.
command_frame: base
command_axes: base
command_timeout_s: 0.1
# Older drivers say tool0. Either way the axes are those of the reported pose.
wrench_frames: [tool0_controller, tool0]
moveit_servo: /servo_node
# In per cent. It is 0 during a protective stop, and follows the pendant's speed slider.
speed_scaling_topic: /speed_scaling_state_broadcaster/speed_scaling
full_speed: 100
